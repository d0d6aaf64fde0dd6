"""For your tests: signed sample requests, and a real sender on a free port.

With pytest, the fixtures `hookseal_request` and `hookseal_sender` give the same.
"""

from ._samples import SampleRequest, event_types, sample_request
from ._sender import Sender, SenderError, find_binary

__all__ = [
    "SampleRequest",
    "Sender",
    "SenderError",
    "event_types",
    "find_binary",
    "sample_request",
]
