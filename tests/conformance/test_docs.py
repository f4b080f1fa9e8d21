"""Runs the manual. A page's code blocks run in order, in a folder that looks like the checkout and
has small stand-ins for the models and data that the pages name."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap

import pytest

import stand_ins
from support import BUILD, QRT, ROOT, qrt

PAGES = [ROOT / "README.md", ROOT / "bench" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$|(?<=\n\n)((?: {4}[^\n]*\n)+)", re.MULTILINE | re.DOTALL)

# These change the machine, build qrt again, or take minutes. .ci/run or scripts/check-packages runs
# most of them; here, only a script's presence is checked.
NOT_RUN = re.compile(
    r"(\w+=\S+ )*(sudo |pip |optimum-cli |ctest |cpack |cmake -S \. -B build\S*( &&| --toolchain)"
    r"|cmake --build build-|(?P<script>(scripts/(?!download-model)|bench/|tests/|\.ci/)\S+))"
)

PREAMBLE = """set -e
qrt() {
    [[ $1 == bench && $* != *-niter* ]] && set -- "$@" -niter 2
    command qrt "$@"
}
"""


def shell_lines(block):
    for line in block.replace("\\\n", " ").splitlines():
        unrun = NOT_RUN.match(line)
        if not unrun:
            yield line
        elif unrun["script"]:
            yield f"test -x {shlex.quote(str(ROOT / unrun['script']))}"


def script_of(page):
    """An INI or C block whose first line names a file is saved as that. Python blocks share their
    names, and run last; Ray is left to scripts/check-wheel."""
    lines, python = [], ""
    for language, fenced, indented in BLOCK.findall(page.read_text()):
        named = re.match(r"(?:;|/\*) (\w+\.(?:ini|c))\b", fenced)
        if indented or language == "sh":
            lines += shell_lines(textwrap.dedent(indented or fenced))
        elif language == "python" and "qrt" in fenced + python and "ray.data" not in fenced:
            python += fenced
        elif named:
            lines.append(f"printf %s {shlex.quote(fenced)} > {named[1]}")
    return "\n".join([*lines, shlex.join([sys.executable, "-c", python])] if python else lines)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return stand_ins.make(tmp_path_factory.mktemp("stand-ins"))


@pytest.mark.parametrize("page", list(filter(script_of, PAGES)), ids=lambda page: page.stem)
def test_the_commands_of_a_page_succeed(page, files, tmp_path):
    script = script_of(page)
    if "-d OPENCL" in script and not any("OPENCL" in d["name"] for d in qrt("devices")["devices"]):
        pytest.skip("there is no OpenCL device")
    if "import qrt" in script and not (BUILD / "python" / "qrt").is_dir():
        pytest.skip("the Python package is not built")
    folder = shutil.copytree(files, tmp_path / "checkout")
    for name in ("conf", "examples", "include", "plugins", "scripts"):
        (folder / name).symlink_to(ROOT / name)
    (folder / "build").symlink_to(BUILD)
    (tmp_path / "my-model").symlink_to(folder / "bert")
    environment = {
        **os.environ,
        "HOME": str(tmp_path),
        "PATH": f"{QRT.parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(BUILD / "python"),
        "QRT_MODELS_DIR": str(folder / "models"),
    }
    command = ["bash", "-xc", PREAMBLE + script]
    subprocess.run(command, cwd=folder, env=environment, check=True)


def test_every_flag_that_a_page_gives_to_qrt_exists():
    commands = re.findall(
        r"^  ([a-z-]+)  ", subprocess.check_output([QRT, "--help"], text=True), re.M
    )
    helps = "".join(subprocess.check_output([QRT, name, "--help"], text=True) for name in commands)
    known = set(re.findall(r"--\w[\w-]*", helps))
    in_tables = re.findall(r"\|([^|\n]*)\|$", (ROOT / "docs" / "migrating.md").read_text(), re.M)
    inline = [code for page in PAGES for code in re.findall(r"`(qrt [^`]*)`", page.read_text())]
    assert set(re.findall(r"--\w[\w-]*", " ".join(in_tables + inline))) <= known | {
        "--help",
        "--version",
    }


def test_the_task_in_the_contributors_guide_compiles():
    source = re.search(r"```c\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL)[1]
    flags = ["-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}", f"-I{ROOT}/include"]
    subprocess.run(["cc", *flags, "-fsyntax-only", "-xc", "-"], input=source, text=True, check=True)
