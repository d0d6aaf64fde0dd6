"""Fixtures that pytest finds by itself once the package is installed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .testing import SampleRequest, Sender


@pytest.fixture
def hookseal_request() -> Callable[..., SampleRequest]:
    """`hookseal.testing.sample_request`: a signed request for a scheme, a secret and a type."""
    from .testing import sample_request

    return sample_request


@pytest.fixture
def hookseal_sender(request: pytest.FixtureRequest) -> Iterator[Sender]:
    """A running Daval sender. For Probara, parametrize this fixture indirectly with "probara"."""
    from .testing import Sender

    with Sender(getattr(request, "param", "daval")) as sender:
        yield sender
