"""One setting of one tool, in a process of its own."""

import importlib
import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from qrt_bench import machine
from qrt_bench.engines import Engine, Feed, Options, Output, Stream
from qrt_bench.settings import Setting

T = TypeVar("T")

ROUND_SECONDS = 0.2
IDLE_CHECK_SECONDS = 0.02
IDLE_CHECKS = 100
IDLE_SHARE = 0.05


@dataclass(frozen=True)
class Start:
    """From after the imports to the first answer."""

    milliseconds: float
    added_mib: float  # the rise in the peak of resident memory
    answer: Output  # flattened


def _wait_until_idle() -> None:
    """Waits for this process's threads to stop spinning, lest they slow the next contestant."""
    for _ in range(IDLE_CHECKS):
        before = time.process_time()
        time.sleep(IDLE_CHECK_SECONDS)
        if time.process_time() - before < IDLE_SHARE * IDLE_CHECK_SECONDS:
            return
    raise RuntimeError("its threads keep running while it has no work")


class Runner:
    """The part that lives in the worker's process."""

    def __init__(self, setting: Setting, feeds: list[Feed]) -> None:
        os.environ.update(setting.environment)
        module = importlib.import_module(f"qrt_bench.engines.{setting.engine}")
        self._open: Callable[[Options], Engine] = module.Engine
        self._options = setting.options
        self._feeds = feeds
        self._streams: list[Stream] = []
        self._threads = ThreadPoolExecutor(setting.options.streams)

    def start(self) -> Start:
        resident = machine.memory_mib("VmRSS")
        began = time.perf_counter()
        engine = self._open(self._options)
        self._streams = [engine.stream() for _ in range(self._options.streams)]
        answer = self._streams[0](self._feeds[0])
        milliseconds = 1000 * (time.perf_counter() - began)
        return Start(milliseconds, machine.memory_mib("VmHWM") - resident, answer.flatten())

    def answers(self) -> Output:
        """Loads the model and runs every feed, which also warms any cache of shapes."""
        first = self.start().answer
        others = [self._streams[-1](feed).flatten() for feed in self._feeds[1:]]
        _wait_until_idle()
        return np.concatenate([first, *others])

    def peak_growth_mib(self) -> float:
        """How far the other feeds raise the peak of memory that the first one set."""
        self.start()
        peak = machine.memory_mib("VmHWM")
        self._run_all(self._streams[0])
        return machine.memory_mib("VmHWM") - peak

    def processor_milliseconds(self) -> float:
        """The least CPU time of some passes over the feeds, which other programs hardly change."""
        passes: list[float] = []
        while sum(passes) < ROUND_SECONDS:
            began = time.process_time()
            self._run_all(self._streams[0])
            passes.append(time.process_time() - began)
        return 1000 * min(passes)

    def _run_all(self, stream: Stream) -> None:
        for feed in self._feeds:
            stream(feed)

    def _on_each_stream(self, work: Callable[[Stream], object]) -> None:
        if len(self._streams) == 1:
            work(self._streams[0])
        else:
            list(self._threads.map(work, self._streams))

    def round(self) -> list[float]:
        """Milliseconds a sequence, for each of some passes of every stream over all the feeds."""
        sequences = len(self._streams) * sum(len(next(iter(feed.values()))) for feed in self._feeds)
        self._on_each_stream(lambda stream: stream(self._feeds[-1]))  # wakes threads, fills caches
        passes: list[float] = []
        while sum(passes) < ROUND_SECONDS:
            began = time.perf_counter()
            self._on_each_stream(self._run_all)
            passes.append(time.perf_counter() - began)
        _wait_until_idle()
        return [1000 * seconds / sequences for seconds in passes]


_runner: Runner  # set in a worker's process only


def _create_runner(setting: Setting, feeds: list[Feed]) -> None:
    global _runner
    _runner = Runner(setting, feeds)


def _call_runner(method: Callable[[Runner], T]) -> T:
    return method(_runner)


class Worker:
    """A fresh process with a Runner in it, for a `with` block."""

    def __init__(self, setting: Setting, feeds: list[Feed]) -> None:
        self._name = f"{setting.tool} ({setting.label})"
        context = multiprocessing.get_context("spawn")
        self._process = ProcessPoolExecutor(1, context, _create_runner, (setting, feeds))

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.shutdown()

    def call(self, method: Callable[[Runner], T]) -> T:
        try:
            return self._process.submit(_call_runner, method).result()
        except RuntimeError as error:
            raise RuntimeError(f"{self._name}: {error}") from error
