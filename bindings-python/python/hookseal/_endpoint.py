"""What `Receiver` and `Inbox` have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar, cast

# Importing this makes the stores safe to fork.
from . import _native, _processes  # noqa: F401
from ._claim import Claim
from ._context import Context
from ._errors import ConfigError, VerificationError
from ._handlers import Handler, Outcome, current_context
from ._health import Health, Problem
from ._lookup import Lookup
from ._middleware import Middleware, MiddlewareFunction
from ._native import Attempt, Burst, Event, Reply
from ._reports import Failure, Reporter

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from uuid import UUID

    from ._native import _Body, _Headers, _Request, _Ticket

Function = TypeVar(
    "Function", bound=Callable[[Event[Any]], object] | Callable[[Event[Any], Context], object]
)
Tenant: TypeAlias = "str | int | UUID | None"
_T = TypeVar("_T", bound=Callable[..., object])
_Middleware = TypeVar("_Middleware", bound=MiddlewareFunction)
_RejectionHook = TypeVar("_RejectionHook", bound=Callable[[VerificationError], object])
_FailureHook = TypeVar("_FailureHook", bound=Callable[[Failure], object])


class Endpoint(ABC):
    """A `Receiver` or an `Inbox`. Every adapter takes either."""

    _core: _native.EndpointCore
    _runs_inline = False

    def __init__(self, secrets: Any) -> None:
        self._lookup = Lookup(self._core, secrets, lambda: self._on_thread())
        self._handlers: dict[int, Handler] = {}
        self._middleware = Middleware()
        self._reporter = Reporter(lambda: self._on_thread())
        # An adapter replaces this with what its framework needs around application code that runs
        # on one of our threads, such as Flask's application context. The lambdas above read it
        # late for that reason.
        self._on_thread: Callable[[], AbstractContextManager[object]] = nullcontext

    def on(self, pattern: str, /, *patterns: str) -> Callable[[Function], Function]:
        """Decorate the handler of a type, of a prefix such as `"quotation.*"`, or of `"*"`.

        Each event goes to one handler: the one with the closest pattern. It gets the event and, if
        it has a second required parameter, a `Context`.
        """
        return self._register((pattern, *patterns), self._runs_inline)

    def use(
        self, middleware: _Middleware, *, traceparent: Callable[[], str | None] | None = None
    ) -> _Middleware:
        """Decorate a function that wraps every handler. The first that is added is the outermost.

        It takes the attempt's events and its `Context`, and yields where the handler is to run, as
        for `contextlib.contextmanager`. It may return a context manager instead.

        A tracer also gives `traceparent`, which names the current span in W3C's format. It is
        called in each request, and its answer is stored as that header of the request's events.
        """
        self._middleware.add(middleware)
        if traceparent is not None:
            self._core.name_spans_with(traceparent)
        return middleware

    def metrics(self, *others: Endpoint) -> str:
        """Its metrics, and those of any `others`, in Prometheus's text format. It blocks."""
        return _native.EndpointCore.metrics([each._core for each in (self, *others)])

    def health(self) -> Health:
        """What is wrong in this process, if anything. It blocks for one exchange with the store."""
        problems = tuple(Problem(*each) for each in self._core.health(self._starts_on_request()))
        return Health(not problems, problems)

    def on_rejected(self, hook: _RejectionHook) -> _RejectionHook:
        """Decorate a function that gets the `VerificationError` of each refused request."""
        self._reporter.rejection_hooks.append(hook)
        return hook

    def on_failed(self, hook: _FailureHook) -> _FailureHook:
        """Decorate a function that gets the `Failure` of each failed attempt."""
        self._reporter.failure_hooks.append(hook)
        return hook

    def handle(
        self,
        body: _Body,
        headers: _Headers,
        *,
        method: str = "POST",
        url: str | None = None,
        tenant: Tenant = None,
    ) -> Reply:
        """Answer one request. `url` matters to a scheme that signs it, and to Meta's challenge.

        `tenant` says whose secrets to look up.
        """
        return self._handle((body, headers, method, url, name_of(tenant), None))

    async def handle_async(
        self,
        body: _Body,
        headers: _Headers,
        *,
        method: str = "POST",
        url: str | None = None,
        tenant: Tenant = None,
    ) -> Reply:
        """Like `handle`, without blocking the event loop."""
        return await self._handle_async((body, headers, method, url, name_of(tenant), None))

    def claim(self, key: str) -> Claim:
        """Claim any key, to do work of your own once. Raises `StoreError` in an outage.

        When a handler calls this, the key is its tenant's own, and its event is complete only once
        the key is.
        """
        return Claim(self._core.claim(current_context.get(), key))

    async def claim_async(self, key: str) -> Claim:
        """Like `claim`, without blocking the event loop."""
        from . import _loops

        return Claim(await _loops.wait(partial(self._core.claim, current_context.get()), key))

    @property
    def max_body_bytes(self) -> int:
        """The longest body that is accepted. Stop reading a request past it."""
        return self._core.max_body_bytes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reporter.announce(self._core.reports(), {}, None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._reporter.announce_async(self._core.reports(), {})

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._core}>"

    def _register(self, patterns: tuple[str, ...], mode: Burst | bool) -> Callable[[_T], _T]:
        """`mode` is a burst's options, or else whether the handler runs inside the request."""
        if not all(isinstance(pattern, str) for pattern in patterns):
            message = 'invalid pattern: name the event type, as in @inbox.on("*")'
            raise ConfigError(message, "invalid_option")

        def register(function: _T) -> _T:
            handler = Handler(
                function, self._middleware, replies=mode is True, takes_list=isinstance(mode, Burst)
            )
            self._handlers[id(handler)] = handler
            for pattern in patterns:
                self._core.route(pattern, id(handler), handler.is_async, mode)
            return function

        return register

    def _handle(self, request: _Request) -> Reply:
        """Take a request through the core's steps, until one of them is the reply.

        The first step may ask for the tenant's secrets. After that, each step is an attempt whose
        handler runs inside the request. A batch has one for each of its events, and an inbox has
        none unless the handler is inline.
        """
        errors: dict[str, BaseException] = {}
        step = self._core.begin(request)
        if not isinstance(step, (Reply, Attempt)):
            step = self._lookup.resume(request, step)
        while isinstance(step, Attempt):
            outcome = self._handlers[step.handler].call(step, None)
            step = _finish(step, outcome, errors)
            if isinstance(outcome.error, (KeyboardInterrupt, SystemExit)):
                # The claim is released, and the process can now go down as it was told to.
                if isinstance(step, Attempt):
                    step.interrupt()
                raise outcome.error
        if reports := step._reports:
            self._reporter.announce(reports, errors, None)
        return step

    async def _handle_async(self, request: _Request) -> Reply:
        from . import _loops

        errors: dict[str, BaseException] = {}
        step = await _loops.wait(self._core.begin, request)
        if not isinstance(step, (Reply, Attempt)):
            step = await self._lookup.resume_async(request, step)
        while isinstance(step, Attempt):
            attempt = step
            handler = self._handlers[attempt.handler]
            if not handler.is_async:
                # A thread cannot be cancelled, so it must keep the claim even if the request is.
                step = await _loops.in_thread(partial(self._run, attempt, errors, _loops.running()))
                continue
            try:
                outcome = await handler.call_async(attempt)
            except BaseException:
                attempt.interrupt()
                raise
            step = await _loops.wait(partial(_finish, attempt, outcome), errors)
        if reports := step._reports:
            await self._reporter.announce_async(reports, errors)
        return step

    def _run(
        self, attempt: Attempt, errors: dict[str, BaseException], loop: AbstractEventLoop | None
    ) -> Attempt | Reply:
        with self._on_thread():
            outcome = self._handlers[attempt.handler].call(attempt, loop)
            return _finish(attempt, outcome, errors)

    def _starts_on_request(self) -> bool:
        """Whether a request would start any workers that are not running. `health` needs this."""
        return True

    @abstractmethod
    def _ensure_workers(self, loop: AbstractEventLoop | None) -> None:
        """Called by an adapter before each request, with the application's loop if it has one."""


def name_of(tenant: Tenant) -> str | None:
    """The tenant as text, since a router may have converted it to a number or a UUID."""
    return None if tenant is None else str(tenant)


def _finish(
    attempt: Attempt, outcome: Outcome, errors: dict[str, BaseException], ticket: _Ticket = None
) -> Attempt | Reply:
    """Give the core the outcome, and get the request's next step.

    The core keeps only the text of an exception, so `errors` keeps the exception itself for the log
    and the hooks.
    """
    if outcome.error is not None:
        errors[attempt.event.dedup_key] = outcome.error
    return cast(Attempt | Reply, attempt.finish(outcome, ticket))
