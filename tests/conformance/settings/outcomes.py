"""The two outcomes that qrt may have on a folder that a reference library saved: that library's
answer, or a refusal that names a key."""

import json
import os
import subprocess

import transformers

from support import QRT

# These modules run under transformers 4 and sentence-transformers 5, and again under 5 and 6.
NEWER = int(transformers.__version__.split(".")[0]) >= 5

# QRT_SETTINGS_ROUNDS=10 gives each generator ten times as many seeds.
ROUNDS = int(os.environ.get("QRT_SETTINGS_ROUNDS", "1"))


def seeds(count):
    return range(count * ROUNDS)


def run_or_refuse(*arguments, may_refuse=()):
    """The JSON lines of `qrt run` on the CPU, or None if it refused a key in `may_refuse`.
    Any other failure fails the test."""
    command = [QRT, "run", "-d", "CPU", "--json", *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode == 1 and any(f'"{key}"' in finished.stderr for key in may_refuse):
        return None
    assert finished.returncode == 0, finished.stderr
    return parse_values(finished.stdout)


def parse_values(text):
    """The JSON values that follow one another in `text`."""
    decoder, values = json.JSONDecoder(), []
    while text := text.lstrip():
        value, end = decoder.raw_decode(text)
        values.append(value)
        text = text[end:]
    return values


def edit_json(path, **changes):
    """Sets keys of a settings file. The value `...` removes its key."""
    settings = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: value for key, value in settings.items() if value is not ...}))
