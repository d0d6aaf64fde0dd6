"""Applications in different languages share one store."""

from itertools import cycle

import pytest
from events import Event
from receiver import KINDS, LANGUAGES


@pytest.mark.parametrize("kind", KINDS)
def test_copies_sent_to_three_languages_run_once(lab, kind, store):
    processes = lab.start(*(lab.receiver(language, kind, store.url) for language in LANGUAGES))
    events = [Event("pause") for _ in range(50)]
    copies = [event for event in events for _ in processes]
    statuses = lab.threads.map(lambda process, copy: process.post(copy), cycle(processes), copies)
    assert set(statuses) <= ({200} if kind == "inbox" else {200, 503})
    assert {process.post(event) for event in events for process in processes} == {200}
    lab.settle(kind, store.url)
    assert [len(lab.journal.started(event.id)) for event in events] == [1] * len(events)


def test_each_language_handles_what_the_others_acknowledged(lab, store):
    fronts = lab.start(*(lab.receiver(each, "inbox", store.url, works=False) for each in LANGUAGES))
    for language in LANGUAGES:
        # Only a handler that reads the stored body fails first.
        events = [Event("fail_first", detail='"Ferretería 🔩"') for _ in fronts]
        assert {front.post(event) for front, event in zip(fronts, events, strict=True)} == {200}
        worker = lab.receiver(language, "inbox", store.url).start()
        lab.settle("inbox", store.url)
        worker.kill()
        for event in events:
            assert lab.journal.started(event.id) == [worker.pid] * 2
            assert lab.journal.done(event.id) == [worker.pid]
