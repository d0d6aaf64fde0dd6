"""`Receiver`: the handler runs inside the request."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from ._endpoint import Endpoint
from ._handlers import Outcome
from ._native import ReceiverCore, Reply, Run, Verifier

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from ._native import _Request, _Scheme, _Seconds, _Secret, _Secrets


class Receiver(Endpoint):
    """Verifies a request, claims its event, runs the handler, and then answers.

    Use it on serverless hosts, and where the reply carries a body: a handler may return a dict, a
    list, text, bytes or a `Reply`. `store` is `sqlite:PATH`, `redis[s]://…`, `postgres://…` or
    `memory:`. Times are seconds or a `timedelta`, and `None` means the default.
    """

    _core: ReceiverCore
    _handlers_reply = True

    def __init__(
        self,
        scheme: _Scheme,
        secrets: _Secrets,
        *,
        store: str,
        namespace: str | None = None,
        tolerance: _Seconds | None = None,
        max_body_bytes: int | None = None,
        verify_token: _Secret = None,
        public_url: str | None = None,
        lease: _Seconds | None = None,
        retention: _Seconds | None = None,
        handler_timeout: _Seconds | None = None,
    ) -> None:
        super().__init__()
        verifier = Verifier(scheme, secrets, tolerance=tolerance, max_body_bytes=max_body_bytes)
        options = {
            "namespace": namespace,
            "verify_token": verify_token,
            "public_url": public_url,
            "lease": lease,
            "retention": retention,
            "handler_timeout": handler_timeout,
        }
        self._core = ReceiverCore(verifier, store, options)

    def _handle(self, request: _Request) -> Reply:
        errors: dict[str, BaseException] = {}
        step = self._core.begin(request)
        while isinstance(step, Run):
            outcome = self._handlers[step.handler].call(step.event, None)
            step = step.finish(_noting(outcome, step, errors))
            if isinstance(outcome.error, (KeyboardInterrupt, SystemExit)):
                # The claim is released, and the process can now go down as it was told to.
                if isinstance(step, Run):
                    step.abandon()
                raise outcome.error
        if reports := step._reports:
            self._reporter.announce(reports, errors, None)
        return step

    async def _handle_async(self, request: _Request) -> Reply:
        from . import _loops

        errors: dict[str, BaseException] = {}
        step = await _loops.wait(self._core.begin, request)
        while isinstance(run := step, Run):
            handler = self._handlers[run.handler]
            if not handler.is_async:
                # A thread cannot be cancelled, so it must keep the claim even if the request is.
                step = await _loops.in_thread(partial(self._run, run, errors, _loops.running()))
                continue
            try:
                outcome = await handler.call_async(run.event)
            except BaseException:
                run.abandon()
                raise
            step = await _loops.wait(run.finish, _noting(outcome, run, errors))
        if reports := run._reports:
            await self._reporter.announce_async(reports, errors)
        return run

    def _run(
        self, run: Run, errors: dict[str, BaseException], loop: AbstractEventLoop | None
    ) -> Run | Reply:
        with self._on_thread():
            outcome = self._handlers[run.handler].call(run.event, loop)
            return run.finish(_noting(outcome, run, errors))

    def _ensure_workers(self, loop: AbstractEventLoop | None) -> None:
        """A receiver has none."""


def _noting(outcome: Outcome, run: Run, errors: dict[str, BaseException]) -> Outcome:
    if outcome.error is not None:
        errors[run.event.dedup_key] = outcome.error
    return outcome
