"""Ctrl-C, fork and the interpreter's exit."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import published
import qrt
import small_models

WIDTH = 256
# Only tells ending from not ending: the work that is interrupted would take many minutes.
PATIENCE = 60


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    return small_models.chain(tmp_path_factory.mktemp("process") / "endless.onnx", 3000, WIDTH)


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return small_models.chain(tmp_path_factory.mktemp("process") / "short.onnx", 50, WIDTH)


def ones(rows):
    return np.ones((rows, WIDTH), np.float32)


@contextlib.contextmanager
def ctrl_c(delay, handler=signal.default_int_handler):
    """The signal comes from a Python thread, so it also shows that the GIL is free."""
    before = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
    start = time.monotonic()
    timer.start()
    try:
        yield
    finally:
        timer.join()
        signal.signal(signal.SIGINT, before)
    assert time.monotonic() - start < PATIENCE


def test_ctrl_c_stops_a_run(endless):
    session, feed = qrt.Session(endless, "CPU", threads=1), {"v0": ones(60_000)}
    with ctrl_c(0.3), pytest.raises(KeyboardInterrupt):
        session.run(None, feed)
    assert (session.run(None, {"v0": ones(1)})[0] == 1).all()


def test_a_run_goes_on_if_the_handler_raises_nothing(short):
    session, feed, seen = qrt.Session(short, "CPU", threads=1), {"v0": ones(2000)}, []
    with ctrl_c(0.02, lambda *_: seen.append(1)):
        while not seen:
            assert (session.run(None, feed)[0] == 1).all()


def test_ctrl_c_stops_a_text_call():
    model = qrt.TextModel(published.model("distilbert-sst2"), "CPU", threads=1, batch=1)
    with ctrl_c(0.3), pytest.raises(KeyboardInterrupt):
        model.classify(["film " * 500] * 40_000)


def test_ctrl_c_stops_quantizing(endless, tmp_path):
    # Equal rows would count as one sample, and the work would end before the signal comes.
    rows = np.random.default_rng(0).random((30_000, WIDTH), np.float32)
    output = tmp_path / "int8.onnx"
    with ctrl_c(0.5), pytest.raises(KeyboardInterrupt):
        qrt.quantize(endless, output, [rows], samples=len(rows), device="CPU", threads=1)
    assert not list(tmp_path.iterdir())


def total(session, rows):
    return session.run(None, {"v0": ones(rows)})[0].sum()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_of_processes_gets_a_session(short, method):
    session = qrt.Session(short, "CPU", threads=2)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(total, (session, 3)).get(PATIENCE) == 3 * WIDTH


def test_a_forked_child_uses_a_session_that_was_running(short):
    session, stop = qrt.Session(short, "CPU", threads=2), threading.Event()

    def keep_running():
        while not stop.is_set():
            total(session, 40)

    def child():
        assert total(session, 40) == 40 * WIDTH
        session.close()

    thread = threading.Thread(target=keep_running)
    thread.start()
    try:
        for _ in range(5):
            process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
            process.start()
            process.join(PATIENCE)
            assert process.exitcode == 0
    finally:
        stop.set()
        thread.join()


def test_the_interpreter_exits_under_threads_that_are_inside_qrt(endless):
    program = f"""
import sys, threading, time, numpy as np, qrt
session = qrt.Session(sys.argv[1], "CPU", threads=2)
feed = {{"v0": np.ones((60_000, {WIDTH}), np.float32)}}
threading.Thread(target=session.run, args=(None, feed), daemon=True).start()
model = qrt.TextModel(sys.argv[2], "CPU")
pieces = model.stream("translate English to German: Good morning.", min_new_tokens=500,
                      max_new_tokens=500, num_beams=1)
next(pieces)
"""
    command = [sys.executable, "-c", program, endless, published.model("t5-small")]
    finished = subprocess.run(command, capture_output=True, timeout=PATIENCE, check=False)
    assert (finished.returncode, finished.stderr) == (0, b"")
