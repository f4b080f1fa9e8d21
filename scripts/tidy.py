"""Runs clang-tidy for scripts/lint, on the C files that changed and the includers of changed files.

    tidy.py BUILD_FOLDER RECORD_FOLDER [--all] < paths separated by NUL

A file that passes leaves a fingerprint in RECORD_FOLDER, and is not checked again while that
matches. The fingerprint covers the file, everything that it includes, its compiler flags, and
clang-tidy's version and settings. So no base commit is needed, a rebase or a fresh clone keeps the
records, and a machine with no records checks every file.
"""

import collections
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD, RECORDS = map(Path, sys.argv[1:3])

# The build has no commands for the kernels of another architecture.
ARM_FOLDER = "plugins/cpu/kernels/neon_dot/"
ARM_FLAGS = ["--target=aarch64-linux-gnu", "-march=armv8.2-a+dotprod", f"-I{ROOT}/plugins/cpu"]
ARM_FLAGS += ["-isystem", "/usr/aarch64-linux-gnu/include"]

SETTINGS = subprocess.check_output(["clang-tidy", "--version"]).partition(b"Host CPU")[0]
SETTINGS += Path(__file__).read_bytes()

# For each source file, the commands that compile it, without their output files.
COMMANDS = collections.defaultdict(list)
for entry in json.loads((BUILD / "compile_commands.json").read_text()):
    COMMANDS[entry["file"]].append(shlex.split(re.sub(r" -o \S+", "", entry["command"])))


@functools.cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def fingerprint(source: str) -> str | None:
    """None where the compiler cannot list what the file includes."""
    path = ROOT / source
    arm = source.startswith(ARM_FOLDER)
    commands = [["clang", *ARM_FLAGS, str(path)]] if arm else COMMANDS.get(str(path))
    if not commands:
        return None
    total = hashlib.sha256(SETTINGS)
    for settings in (folder / ".clang-tidy" for folder in path.parents):
        total.update(digest(settings) if settings.exists() else b"")
    for command in commands:
        rule = subprocess.run([*command, "-M"], cwd=BUILD, capture_output=True, text=True)
        if rule.returncode != 0:
            return None
        flags = " ".join(word for word in command if word != "-Werror")
        total.update(flags.replace(str(BUILD), "BUILD").replace(str(ROOT), "ROOT").encode())
        for included in shlex.split(rule.stdout.replace("\\\n", " "))[1:]:
            total.update(digest(BUILD / included))
    return total.hexdigest()


def check(source: str) -> str:
    known = fingerprint(source)
    if known and (RECORDS / known).exists() and "--all" not in sys.argv:
        return "unchanged"
    flags = ["--", *ARM_FLAGS] if source.startswith(ARM_FOLDER) else ["-p", str(BUILD)]
    tidy = subprocess.run(["clang-tidy", "--quiet", source, *flags], capture_output=True, text=True)
    if tidy.returncode != 0:
        print(tidy.stdout + tidy.stderr, end="", flush=True)
        return "failed"
    if known:
        (RECORDS / known).touch()
    return "passed"


RECORDS.mkdir(parents=True, exist_ok=True)
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    outcomes = collections.Counter(pool.map(check, filter(None, sys.stdin.read().split("\0"))))
print("clang-tidy:", ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
sys.exit("failed" in outcomes)
