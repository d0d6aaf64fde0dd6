"""Turns the rows that the benchmarks print into one table, and checks the targets.

usage: report.py ROWS.jsonl [--page docs/performance.md]

A row is one subject's samples, one for each round. Rows with the same suite, interface and case
were timed in alternating rounds of one run, so their samples pair up.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median


@dataclass(frozen=True)
class Row:
    suite: str
    interface: str
    case: str
    subject: str
    role: str
    unit: str
    samples: list[float]

    @property
    def value(self) -> float:
        return median(self.samples)

    def speedups(self, other: "Row") -> list[float]:
        """How many times better this is than `other`, in each round."""
        pairs = zip(self.samples, other.samples, strict=False)
        return [a / b if self.unit == "per_s" else b / a for a, b in pairs if a and b]

    def __str__(self) -> str:
        value, unit = self.value, {"per_s": "/s", "percent": "%"}.get(self.unit, f" {self.unit}")
        if self.unit == "ns" and value >= 10_000:
            value, unit = (value / 1e6, " ms") if value >= 1e7 else (value / 1e3, " µs")
        return f"{value:,.0f}{unit}" if value >= 100 else f"{value:.3g}{unit}"
