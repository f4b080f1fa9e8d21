"""What a run finds."""

import statistics
from dataclasses import dataclass, field

import numpy as np

from qrt_bench.engines import Output
from qrt_bench.settings import PEERS, QRT, Setting


@dataclass
class Entry:
    """The measurements of one setting. Less is better."""

    tool: str
    setting: str
    error: float
    is_right: bool
    samples: list[float] = field(default_factory=list)
    tokens: float = 1  # that a translator makes for a sentence, on average

    @classmethod
    def checked(cls, setting: Setting, answers: Output, expected: Output) -> "Entry":
        if answers.shape != expected.shape:
            raise RuntimeError(f"{setting.tool} gave {answers.size} values, not {expected.size}")
        error = float(np.linalg.norm(answers - expected) / np.linalg.norm(expected))
        return cls(setting.tool, setting.label, error, error <= setting.tolerance)

    @property
    def median(self) -> float:
        return statistics.median(self.samples) / self.tokens


def best(entries: list[Entry], *tools: str) -> Entry | None:
    """The best entry of those tools, among the ones whose answers were right."""
    eligible = [entry for entry in entries if entry.tool in tools and entry.is_right]
    return min(eligible, key=lambda entry: entry.median, default=None)


@dataclass(frozen=True)
class Comparison:
    title: str
    unit: str
    entries: list[Entry]

    @property
    def ratio(self) -> float | None:
        """How many times better qrt is than the better peer."""
        ours = best(self.entries, QRT)
        theirs = best(self.entries, *PEERS)
        return theirs.median / ours.median if ours and theirs else None


@dataclass(frozen=True)
class Translation:
    """Its entries' medians are milliseconds per token."""

    title: str
    entries: list[Entry]

    @property
    def comparison(self) -> Comparison:
        return Comparison(f"{self.title}, time per token", "ms", self.entries)


@dataclass(frozen=True)
class Figure:
    """Something measured of qrt alone."""

    title: str
    value: float
    unit: str


@dataclass
class Results:
    machine: str
    comparisons: list[Comparison] = field(default_factory=list)
    translations: list[Translation] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def every_comparison(self) -> list[Comparison]:
        return [*self.comparisons, *(t.comparison for t in self.translations)]
