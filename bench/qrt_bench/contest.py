"""Measures settings against each other in interleaved rounds.

A shared host slows down for seconds at a time. Short turns spread that over all the contestants,
and over the machine's limit, which takes its turn like one of them.
"""

import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from qrt_bench import machine
from qrt_bench.engines import Feed, Output
from qrt_bench.models import Model
from qrt_bench.results import Entry, best
from qrt_bench.settings import Field, Setting
from qrt_bench.worker import Runner, Start, Worker

# After this many rounds, a setting that is this much slower than its tool's best drops out.
QUALIFYING_ROUNDS = 2
HOPELESS = 1.15


@dataclass(frozen=True)
class Contestant:
    setting: Setting
    feeds: list[Feed]  # the same sequences for all, though they may be batched differently


@dataclass(frozen=True)
class Outcome:
    entries: list[Entry]  # milliseconds a sequence
    limit: float | None  # billions of operations, or of bytes, a second


@dataclass(frozen=True)
class Contest:
    field: Field
    rounds: int
    pooled: tuple[str, ...] = ()  # tools whose settings compete as if they were one tool's

    def _is_hopeless(self, entry: Entry, entries: list[Entry]) -> bool:
        leader = best(entries, *(self.pooled if entry.tool in self.pooled else [entry.tool]))
        return leader is None or entry.median > HOPELESS * leader.median

    def _expected(self, model: Model, feeds: list[Feed]) -> Output:
        with Worker(self.field.reference(model), feeds) as worker:
            return worker.call(Runner.answers)

    def speed(self, model: Model, contestants: list[Contestant], loop: str | None) -> Outcome:
        """`loop` names the limit to measure meanwhile, if any."""
        expected = self._expected(model, contestants[0].feeds)
        limit = partial(machine.limit, loop, self.field.threads) if loop else None
        return self.race(contestants, partial(Entry.checked, expected=expected), limit)

    def race(
        self,
        contestants: list[Contestant],
        judge: Callable[[Setting, Output], Entry],
        limit: Callable[[], float] | None,
    ) -> Outcome:
        """`judge` makes a contestant's entry, with no samples, from its answers."""
        with ExitStack() as stack:
            workers = [stack.enter_context(Worker(c.setting, c.feeds)) for c in contestants]
            with ThreadPoolExecutor(self.field.threads) as loaders:
                answers = loaders.map(lambda worker: worker.call(Runner.answers), workers)
            entries = [
                judge(contestant.setting, answer)
                for contestant, answer in zip(contestants, answers, strict=True)
            ]

            limits = []
            running = list(zip(entries, workers, strict=True))
            for index in range(self.rounds):
                if index == QUALIFYING_ROUNDS:
                    running = [pair for pair in running if not self._is_hopeless(pair[0], entries)]
                for entry, worker in running:
                    entry.samples += worker.call(Runner.round)
                if limit:
                    limits.append(limit())
        return Outcome(entries, statistics.median(limits) if limits else None)

    def starts(
        self, model: Model, settings: list[Setting], feed: Feed
    ) -> tuple[list[Entry], list[Entry]]:
        """The milliseconds and the MiB that fresh processes take to give a first answer.

        The first start of each is not counted: it brings the files into memory and fills caches.
        """
        expected = self._expected(model, [feed])
        starts: list[list[Start]] = [[] for _ in settings]
        for _ in range(1 + max(1, self.rounds // 2)):
            for setting, own in zip(settings, starts, strict=True):
                with Worker(setting, [feed]) as worker:
                    own.append(worker.call(Runner.start))

        times, memory = [], []
        for setting, (_, *counted) in zip(settings, starts, strict=True):
            entry = Entry.checked(setting, counted[-1].answer, expected)
            times.append(replace(entry, samples=[start.milliseconds for start in counted]))
            memory.append(replace(entry, samples=[start.added_mib for start in counted]))
        return times, memory
