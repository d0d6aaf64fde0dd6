"""Prints one run's rows as Markdown tables, after a verdict on each target."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import chart
import targets
from rows import Case, read

SUITES = {
    "verify": "Verifying and signing",
    "inbox": "The inbox",
    "http": "Whole requests",
    "sender": "The sender",
    "start-up": "Start-up",
}
INTERFACES = {
    "rust": "Rust",
    "python": "Python",
    "node": "Node",
    "wasm-node": "wasm in Node",
    "wasm-chromium": "wasm in Chromium",
    "wasm-workerd": "wasm in workerd",
    "serve": "`serve`",
    "command line": "Command line",
}
CHARTED = "daval 1 KiB"
RESULTS = "<!-- `make bench-page` writes what follows. -->\n"


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    lines = ["| " + " | ".join(cells) + " |" for cells in [head, *rows]]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def cells(case: Case) -> list[str]:
    peers = sorted(case.having("peer"), key=case.ours.speedup)
    lead = ""
    if peers:
        median, rounds = case.ours.speedup(peers[0]), case.ours.speedups(peers[0])
        stress = "**" if round(median, 2) < 1 else ""
        lead = f"{stress}{median:.2f}x{stress} ({min(rounds):.2f} to {max(rounds):.2f})"
    floors = [f"{row.subject} {row} ({case.ours.speedup(row):.0%})" for row in case.having("floor")]
    named = "; ".join(f"{row.subject} {row}" for row in peers)
    return [INTERFACES[case.interface], case.name, str(case.ours), named, lead, "; ".join(floors)]


def sections(cases: list[Case]) -> Iterator[str]:
    yield "## Targets"
    yield table(["Case", "Target", "Measured", "Verdict"], targets.verdicts(cases))
    for suite, title in SUITES.items():
        chosen = [case for case in cases if case.suite == suite]
        chosen.sort(key=lambda case: list(INTERFACES).index(case.interface))
        yield f"## {title}"
        head = ["Interface", "Case", "hookseal", "Peers", "Lead", "Floor"]
        yield table(head, map(cells, chosen))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--page", type=Path, help="write into this page, and draw its chart")
    arguments = parser.parse_args()
    cases = read(arguments.rows)
    text = "\n\n".join(sections(cases)) + "\n"
    if not (page := arguments.page):
        return print(text)
    page.write_text(page.read_text().partition(RESULTS)[0] + RESULTS + "\n" + text)
    charted = {case.interface: case for case in cases if case.name == CHARTED}
    groups = {label: charted[name] for name, label in INTERFACES.items() if name in charted}
    picture = chart.draw("Time to verify a 1 KiB request (shorter is better)", groups)
    (page.parent / "images/speed.svg").write_text(picture)


if __name__ == "__main__":
    main()
