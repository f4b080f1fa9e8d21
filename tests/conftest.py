"""Reports skipped cases as the C tests do, for scripts/test to count: a line for each case, a line
with the reason, and exit status 77 if no case ran."""

import os
import sys

import pytest

from support import REPLACED

EXIT_SKIPPED = 77

os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_OFFLINE="1")
# OpenVINO reports each import over the network, unless it cannot import this module.
sys.modules["openvino_telemetry"] = None
# ctest runs a test on each core, and threads that spin for a busy core crawl.
os.environ.update(TOKENIZERS_PARALLELISM="false", OMP_NUM_THREADS="1")


def pytest_terminal_summary(terminalreporter):
    for path in REPLACED:
        terminalreporter.write_line(f"seeded: {path} is absent, so a seeded one took its place")
    for report in terminalreporter.stats.get("skipped", []):
        terminalreporter.write_line(f"[  SKIPPED ] {report.nodeid}")
        terminalreporter.write_line("skipped: " + report.longrepr[2].removeprefix("Skipped: "))


def pytest_sessionfinish(session, exitstatus):
    outcomes = session.config.pluginmanager.get_plugin("terminalreporter").stats
    nothing_failed = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    if nothing_failed and "skipped" in outcomes and "passed" not in outcomes:
        session.exitstatus = EXIT_SKIPPED
