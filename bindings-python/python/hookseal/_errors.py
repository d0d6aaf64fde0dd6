"""The exceptions, split by who must act."""


class Error(Exception):
    """The base of hookseal's errors. None holds a secret, an expected signature or a body."""

    __module__ = "hookseal"

    code: str
    """The stable name of the error, the same in every language."""

    def __init__(self, message: str, code: str) -> None:
        self.args = (message,)
        self.code = code

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (*self.args, self.code), self.__dict__


class VerificationError(Error):
    """A request was refused. Answer it with 401, or with 413 for `body_too_large`."""

    __module__ = "hookseal"


class ConfigError(Error, ValueError):
    """The program's own set-up is wrong: a scheme, a secret or an option."""

    __module__ = "hookseal"


class StoreError(Error):
    """The store is down, full or unusable."""

    __module__ = "hookseal"
