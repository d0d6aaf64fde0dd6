"""What the framework adapters share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import Enum
from typing import TYPE_CHECKING, Any

from ._endpoint import Endpoint, Tenant, name_of
from ._native import Reply
from ._slow_clients import Deadline

if TYPE_CHECKING:
    from ._native import _Headers

# GET is for Meta's challenge. Probara can be set to send PUT or PATCH.
METHODS = ["GET", "POST", "PUT", "PATCH"]
_CHUNK_BYTES = 64 * 1024


class NoBody(Enum):
    """Why an adapter has no body to verify."""

    TOO_LARGE = "over the limit"
    TOO_SLOW = "past the deadline"
    # This one is passed on as the body. The core refuses it as `body_not_raw`, as it does anything
    # that is not bytes.
    CONSUMED = "read by a parser first"


def no_tenant(_request: object) -> None:
    """The default for an adapter's `tenant` function: the request names no tenant."""


def declared_length(content_length: str | None) -> int:
    """The value of `Content-Length`, or 0 if it is absent or not a number."""
    try:
        return int(content_length or 0)
    except ValueError:
        return 0


def read_body(
    read: Callable[[int], bytes], environ: Mapping[str, Any], limit: int
) -> bytes | NoBody:
    """Read a blocking stream to its end, or until it passes `limit`."""
    declared = declared_length(environ.get("CONTENT_LENGTH"))
    if declared > limit:
        return NoBody.TOO_LARGE
    chunks, size = [], 0
    with Deadline(environ) as deadline:
        while chunk := read(declared - size if size < declared else _CHUNK_BYTES):
            chunks.append(chunk)
            size += len(chunk)
            if size > limit:
                return NoBody.TOO_LARGE
    if deadline.has_passed:
        return NoBody.TOO_SLOW
    return NoBody.CONSUMED if declared > 0 and not chunks else b"".join(chunks)


def answer(
    endpoint: Endpoint,
    tenant: Tenant,
    body: object,
    headers: _Headers,
    method: str,
    url: Callable[[], str],
) -> Reply:
    """The reply to a request that an adapter has read. `body` is its bytes, or a `NoBody`."""
    if body is NoBody.TOO_SLOW:
        return Reply(status=408)
    if body is NoBody.TOO_LARGE:
        reply = endpoint._core.too_large()
        endpoint._reporter.announce(reply._reports, {}, None)
        return reply
    needed = _if_needed(url, endpoint, method)
    return endpoint._handle((body, headers, method, needed, name_of(tenant), None))


async def answer_async(
    endpoint: Endpoint,
    tenant: Tenant,
    body: object,
    headers: _Headers,
    method: str,
    url: Callable[[], str],
) -> Reply:
    if body is NoBody.TOO_SLOW:
        return Reply(status=408)
    if body is NoBody.TOO_LARGE:
        reply = endpoint._core.too_large()
        await endpoint._reporter.announce_async(reply._reports, {})
        return reply
    needed = _if_needed(url, endpoint, method)
    return await endpoint._handle_async((body, headers, method, needed, name_of(tenant), None))


def _if_needed(url: Callable[[], str], endpoint: Endpoint, method: str) -> str | None:
    """Build the URL only when the core reads it: for a `GET`, or if the scheme signs it."""
    return url() if method == "GET" or endpoint._core.signs_url else None
