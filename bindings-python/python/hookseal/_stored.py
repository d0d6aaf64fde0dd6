"""An inbox's stored events, to count, list and replay."""

from __future__ import annotations

import builtins
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import Literal, TypedDict, Unpack
from uuid import UUID

from ._endpoint import Endpoint, Tenant

State = Literal["pending", "running", "dead", "unhandled", "done"]
Time = datetime | date | timedelta | float | str
"""A moment, a time ago, Unix seconds, or text such as `"1h"` or `"2027-01-03 14:30"` in UTC."""


class Filter(TypedDict, total=False):
    """Which events to list or replay. A condition that is `None` matches any."""

    type: str | None
    """A type, or a prefix such as `"message.*"`."""
    conversation: str | int | None
    """Its name, or just the customer's number or chat id."""
    tenant: Tenant
    since: Time | None
    until: Time | None
    cursor: str | None
    """To get the next page, the `cursor` of the last entry of this one."""
    order: Literal["oldest", "newest"] | None


@dataclass(frozen=True, slots=True)
class Counts:
    """How many events are unfinished."""

    pending: int
    running: int
    dead: int
    unhandled: int
    oldest_age: float | None
    """The seconds since the oldest pending or running event was acknowledged."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A stored event, or the history of one. Times are in Unix seconds."""

    key: str
    id: str | None
    type: str | None
    tenant: str | None
    conversation: str | None
    state: State
    attempts: int
    received_at: float
    next_attempt_at: float | None
    """`None` unless it is pending, and while it waits for another event of its conversation."""
    finished_at: float | None
    discarded: bool
    """Whether it is done because someone discarded it."""
    error: str | None
    """The error of its latest failed attempt."""
    steps: builtins.list[str] = field(hash=False)
    """The names of its finished steps."""
    step_in_doubt: str | None
    """The at-most-once step that began and may not have ended."""
    body: bytes | None = field(repr=False)
    """Only `Inbox.show` gives it. It is `None` for a done event whose body was not kept."""
    cursor: str = field(repr=False)


class StoredEvents(Endpoint):
    """The methods of `Inbox` that an operator calls."""

    def counts(self) -> Counts:
        """Count the unfinished events, for monitoring."""
        return Counts(**self._core.counts())

    def list(
        self, state: State | None = None, *, limit: int = 100, **filter: Unpack[Filter]
    ) -> builtins.list[Entry]:
        """Events in their order of arrival, without their bodies.

        With no `state` it has the unfinished ones, and with any other condition those that are
        done too.
        """
        return [Entry(**entry) for entry in self._core.list(_given(state, filter), limit)]

    def show(self, id: str) -> Entry | None:
        """An event with its body, or its history, by the provider's id or by its key."""
        entry = self._core.show(id)
        return None if entry is None else Entry(**entry)

    def replay(self, id: str) -> bool:
        """Make an event due now, with all its attempts. False if it is running or has no body.

        The rest of its burst goes with it. Finished steps are kept, and one in doubt runs again.
        """
        return self._core.replay(id)

    def confirm(self, id: str, result: object = None) -> bool:
        """Like `replay`, but the step in doubt did happen, and gave `result`. False if none is."""
        return self._core.confirm(id, json.dumps(result))

    def replay_all(
        self,
        state: State = "dead",
        *,
        progress: Callable[[int, int], object] | None = None,
        **filter: Unpack[Filter],
    ) -> int:
        """Replay every event that matches, except those with a step in doubt, and say how many.

        `progress` gets the number replayed so far and the total, and is first called before any is
        replayed. It may raise to stop the replay.
        """
        return self._core.replay_all(_given(state, filter), progress)

    def discard(self, id: str) -> bool:
        """Finish an event and its burst without handling them. False if running or not stored."""
        return self._core.discard(id)


def _given(state: State | None, filter: Mapping[str, object]) -> dict[str, object]:
    given = {"state": state, **filter}
    return {name: _plain(value) for name, value in given.items() if value is not None}


def _plain(value: object) -> object:
    if isinstance(value, timedelta):
        value = datetime.now(UTC) - abs(value)
    if isinstance(value, datetime):
        return value.timestamp()
    return str(value) if isinstance(value, (date, UUID)) else value
