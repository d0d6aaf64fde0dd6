"""What the benchmarks print: one JSON line for each subject, with one sample for each round.

Rows with the same suite, interface and case were timed in alternating rounds, so their samples
pair up. A row's role is `ours`, `peer`, or `floor` for what nothing could beat.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median


@dataclass(frozen=True)
class Row:
    subject: str
    role: str
    unit: str
    samples: list[float]

    @property
    def value(self) -> float:
        return median(self.samples)

    def speedups(self, other: "Row") -> list[float]:
        """How many times better this is than `other`, in each round."""
        pairs = zip(self.samples, other.samples, strict=True)
        return [a / b if self.unit == "per_s" else b / a for a, b in pairs]

    def speedup(self, other: "Row") -> float:
        return median(self.speedups(other))

    def __str__(self) -> str:
        value, unit = self.value, {"per_s": "/s", "percent": "%"}.get(self.unit, f" {self.unit}")
        if self.unit == "ns" and value >= 10_000:
            value, unit = (value / 1e6, " ms") if value >= 1e6 else (value / 1e3, " µs")
        return f"{value:,.0f}{unit}" if value >= 100 else f"{value:.3g}{unit}"


@dataclass
class Case:
    suite: str
    interface: str
    name: str
    rows: list[Row] = field(default_factory=list)

    @property
    def ours(self) -> Row:
        (row,) = self.having("ours")
        return row

    def having(self, role: str) -> list[Row]:
        return [row for row in self.rows if row.role == role]


def read(path: Path) -> list[Case]:
    cases: dict[tuple[str, str, str], Case] = {}
    for line in path.read_text().splitlines():
        row = json.loads(line)
        key = (row.pop("suite"), row.pop("interface"), row.pop("case"))
        cases.setdefault(key, Case(*key)).rows.append(Row(**row))
    return list(cases.values())
