from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from types import GenericAlias
from typing import Any, Generic, Literal, NoReturn, Protocol, Self, TypeAlias, final

from typing_extensions import Buffer, TypeVar, disjoint_base

from ._errors import VerificationError

__all__ = [
    "LOOKUP_SECONDS",
    "VERSION",
    "Attempt",
    "Burst",
    "Channel",
    "ClaimCore",
    "ContextCore",
    "EndpointCore",
    "Event",
    "Explanation",
    "InboxCore",
    "KeysLookup",
    "Listener",
    "LookupCall",
    "Mailbox",
    "ReceiverCore",
    "Reply",
    "Report",
    "Scheme",
    "Secret",
    "Signer",
    "Verifier",
    "after_fork",
    "before_fork",
    "published_keys",
    "sample_request",
    "sample_types",
]

LOOKUP_SECONDS: float
VERSION: str

class _Items(Protocol):
    def items(self) -> Iterable[tuple[Any, Any]]: ...

_Json = TypeVar("_Json", default=Any, covariant=True)
_Body: TypeAlias = Buffer | str
_Headers: TypeAlias = _Items | Iterable[Sequence[str | bytes]] | None
_Scheme: TypeAlias = str | dict[str, Any] | Scheme
# None is what an unset environment variable gives. It is refused, with a message that says so.
_Secret: TypeAlias = str | bytes | Secret | None
_Secrets: TypeAlias = _Secret | Sequence[_Secret]
_Seconds: TypeAlias = float | timedelta
_Audience: TypeAlias = str | int | None
_Claims: TypeAlias = dict[str, str] | None
_Conversation: TypeAlias = str | Sequence[str] | bool | None

@final
class Scheme:
    """How a provider signs: a built-in name, or your own description as a dict or as JSON."""

    def __new__(cls, scheme: _Scheme) -> Self: ...
    @staticmethod
    def names() -> list[str]: ...
    @property
    def name(self) -> str: ...

@final
class Secret:
    @staticmethod
    def raw(key: bytes | bytearray) -> Secret:
        """Exactly these key bytes: nothing is trimmed, stripped or decoded."""

@final
class Verifier:
    """Checks requests against one secret, or a list of them. Build it once and share it."""

    def __new__(
        cls,
        scheme: _Scheme,
        secrets: _Secrets,
        *,
        tolerance: _Seconds | None = None,
        max_body_bytes: int | None = None,
        conversation: _Conversation = None,
        audience: _Audience = None,
        claims: _Claims = None,
    ) -> Self: ...
    def verify(
        self,
        body: _Body,
        headers: _Headers,
        *,
        now: float | None = None,
        url: str | None = None,
        method: str = "POST",
    ) -> Event:
        """Return the event, or raise `VerificationError`. `body` is the raw request body."""

    def explain(
        self,
        body: _Body,
        headers: _Headers,
        *,
        now: float | None = None,
        url: str | None = None,
        method: str = "POST",
    ) -> Explanation | None:
        """Why `verify` refuses this request, if it does. Keep it off the request path."""

    @property
    def max_body_bytes(self) -> int: ...

@final
class KeysLookup:
    def __call__(self, tenant: str | None = None) -> str | None:
        """A JSON Web Key Set, or `None` for a tenant. It may raise `ConnectionError`."""

def published_keys(scheme: _Scheme, *, url: str | Sequence[str] | None = None) -> KeysLookup:
    """A lookup of secrets that gives the keys which a scheme's provider publishes.

    It fetches them when it is first called, and then at most every five minutes. `url`, or a list
    of them, takes the place of the scheme's own.
    """

@final
class Explanation:
    @property
    def code(self) -> str: ...
    @property
    def cause(self) -> str: ...
    @property
    def message(self) -> str: ...

@final
class Signer:
    """Signs requests as a scheme's provider does."""

    def __new__(
        cls,
        scheme: _Scheme,
        secrets: _Secrets,
        *,
        audience: _Audience = None,
        claims: _Claims = None,
    ) -> Self: ...
    def sign(
        self,
        body: _Body,
        *,
        id: str | None = None,
        timestamp: float | None = None,
        url: str | None = None,
    ) -> dict[str, str]: ...
    @property
    def public_keys(self) -> list[str]: ...

@final
class Event(Generic[_Json]):
    """A verified event. `Event[DavalQuotationApproved]` gives `json()` that type."""

    def __class_getitem__(cls, key: Any) -> GenericAlias: ...
    @property
    def id(self) -> str | None: ...
    @property
    def type(self) -> str | None: ...
    @property
    def created_at(self) -> str | None:
        """When the event happened, as the provider wrote it. Order events by this."""

    @property
    def timestamp(self) -> int | None:
        """When this attempt was signed, in Unix seconds, if the scheme signs a time."""

    @property
    def conversation(self) -> str | None:
        """The chat, thread or record that the event belongs to, if the scheme names one."""

    @property
    def tenant(self) -> str | None:
        """The tenant whose secret verified it, where secrets are looked up by tenant."""

    @property
    def received_at(self) -> float | None:
        """When an inbox acknowledged it or a receiver got it, in Unix seconds."""

    @property
    def secret_index(self) -> int: ...
    @property
    def dedup_key(self) -> str: ...
    @property
    def body(self) -> bytes: ...
    @property
    def headers(self) -> dict[str, str]:
        """The few headers that the scheme keeps, under lower-case names. Most are not signed."""

    def json(self) -> _Json:
        """Parse the body, or a form's `payload` field, or raise `VerificationError`."""

    def item(self) -> Any:
        """The item alone, such as one WhatsApp message, in one event of a batch; else `json()`."""

    def form(self) -> dict[str, str]:
        """The fields of a form body, or of the signed query when a provider sends by `GET`."""

    def split(self) -> list[Event]:
        """The single events of a batch. Any other event gives itself."""

@final
class Reply:
    """What to answer. `handle` returns one, and a `Receiver`'s handler may return its own."""

    def __new__(
        cls,
        body: dict[Any, Any] | list[Any] | str | bytes | None = None,
        *,
        status: int = 200,
        content_type: str | None = None,
    ) -> Self: ...
    @property
    def status(self) -> int: ...
    @property
    def headers(self) -> dict[str, str]: ...
    @property
    def body(self) -> bytes: ...
    @property
    def disposition(self) -> str | None: ...
    @property
    def _reports(self) -> list[Report]: ...

# The rest is private to the package. A step that is given a ticket may return None, and post its
# result to the ticket's mailbox instead.

_Ticket: TypeAlias = tuple[Mailbox, object] | None
# The body, headers, method, URL and tenant, and the seconds since the request was first offered.
_Request: TypeAlias = tuple[object, _Headers, str, str | None, str | None, float | None]
# A handler to run, the final reply, a lookup to call, or the seconds to wait for another's lookup.
_Step: TypeAlias = Attempt | Reply | LookupCall | float
_Settings: TypeAlias = tuple[_Scheme, object, object, Mapping[str, object]]
_Outcome: TypeAlias = tuple[Reply | None, BaseException | None]

@final
class Mailbox:
    def __new__(cls) -> Self: ...
    def fileno(self) -> int: ...
    def collect(self) -> list[tuple[Any, object]]: ...

@final
class Burst:
    def __new__(cls, options: dict[str, object]) -> Self: ...

@final
class ContextCore:
    @property
    def in_request(self) -> bool: ...
    @property
    def attempt(self) -> int: ...
    @property
    def cancelled(self) -> bool: ...
    def begin_step(self, at_most_once: bool, name: str, ticket: _Ticket = None) -> str: ...
    def finish_step(self, name: str, json: str, ticket: _Ticket = None) -> str: ...
    def refuse_result(self, name: str, cause: str) -> NoReturn: ...
    def fail_step(self, name: str, error: Exception | None) -> None: ...

@final
class LookupCall:
    @property
    def tenant(self) -> str | None: ...

@final
class Report:
    @property
    def code(self) -> str: ...
    @property
    def message(self) -> str: ...
    @property
    def is_logged(self) -> bool: ...
    @property
    def level(self) -> int: ...
    @property
    def event(self) -> Event | None: ...
    @property
    def rejection(self) -> VerificationError | None: ...
    @property
    def failure(self) -> tuple[int, float | None, bool] | None: ...

@disjoint_base
class EndpointCore:
    @property
    def max_body_bytes(self) -> int: ...
    @property
    def signs_url(self) -> bool: ...
    def close(self) -> None: ...
    def route(self, pattern: str, handler: int, is_async: bool, mode: Burst | bool) -> None: ...
    def begin(self, request: _Request, ticket: _Ticket = None) -> _Step: ...
    def supply(self, call: LookupCall, found: object, error: Exception | None) -> None: ...
    def too_large(self) -> Reply: ...
    def reports(self) -> list[Report]: ...
    def claim(self, context: ContextCore | None, key: str, ticket: _Ticket = None) -> ClaimCore: ...
    def name_spans_with(self, current_span: Callable[[], str | None]) -> None: ...
    @staticmethod
    def metrics(cores: Sequence[EndpointCore]) -> str: ...
    def health(self, starts_on_request: bool) -> Sequence[tuple[str, str]]: ...
    def counts(self) -> dict[str, Any]: ...
    def show(self, id: str) -> dict[str, Any] | None: ...
    def list(self, filter: dict[str, object], limit: int) -> Sequence[dict[str, Any]]: ...
    def replay(self, id: str) -> bool: ...
    def confirm(self, id: str, json: str) -> bool: ...
    def replay_all(
        self, filter: dict[str, object], progress: Callable[[int, int], object] | None
    ) -> int: ...
    def discard(self, id: str) -> bool: ...

@final
class ClaimCore:
    @property
    def state(self) -> Literal["claimed", "in_progress", "finished"]: ...
    def end(self, completed: bool, ticket: _Ticket = None) -> bool: ...

@final
class ReceiverCore(EndpointCore):
    def __new__(cls, settings: _Settings) -> Self: ...

@final
class InboxCore(EndpointCore):
    def __new__(cls, settings: _Settings) -> Self: ...
    def start(self, listener: Listener) -> bool: ...
    def stop(self) -> None: ...
    def cancel_handlers(self) -> None: ...
    def drain(self, skip_waits: bool) -> None: ...
    def is_started(self) -> bool: ...
    def is_idle(self) -> bool: ...

@final
class Attempt:
    @property
    def handler(self) -> int: ...
    @property
    def event(self) -> Event: ...
    @property
    def events(self) -> list[Event]: ...
    @property
    def context(self) -> ContextCore: ...
    def on_cancel(self, listener: Listener) -> None: ...
    def finish(
        self, outcome: _Outcome, ticket: _Ticket = None
    ) -> Report | Attempt | Reply | None: ...
    def interrupt(self) -> None: ...

@final
class Listener: ...

@final
class Channel:
    def __new__(cls) -> Self: ...
    def listener(self, function: Callable[..., object]) -> Listener: ...
    def has_listeners(self) -> bool: ...
    def receive(self, seconds: int) -> list[tuple[Callable[..., object], tuple[object, ...]]]: ...

def before_fork() -> None: ...
def after_fork() -> None: ...
def sample_types(scheme: _Scheme) -> list[str]: ...
def sample_request(
    signer: Signer,
    event_type: str,
    data: object,
    id: str | None,
    entropy: int,
    timestamp: float | None,
    url: str | None,
) -> tuple[str, bytes, list[tuple[str, str]]]: ...
