"""The `qrt` command of a wheel. It is not in the package `qrt`, to start without loading NumPy."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    # Python ignores these, and a program that it becomes would too.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parent.with_name("qrt") / "bin" / "qrt", ["qrt", *sys.argv[1:]])
