"""What this machine is, and how fast it can possibly go."""

import functools
import importlib.metadata
import os
import subprocess
from pathlib import Path

from qrt_bench import places

KIB_PER_MIB = 1024


def _field(path: str, name: str) -> str:
    for line in Path(path).read_text().splitlines():
        key, _, value = line.partition(":")
        if key.strip() == name:
            return value.strip()
    return ""


def processor() -> str:
    name, family, model = (
        _field("/proc/cpuinfo", key) for key in ("model name", "cpu family", "model")
    )
    return f"{name} (family {family}, model {model})"


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0))


@functools.cache
def has(feature: str) -> bool:
    return feature in _field("/proc/cpuinfo", "flags").split()


def has_vnni() -> bool:
    return has("avx512_vnni") or has("avx_vnni")


def describe(threads: int) -> str:
    names = {"amx_int8": "AMX", "avx512_vnni": "AVX-512 VNNI", "avx_vnni": "AVX-VNNI"}
    features = ", ".join(name for flag, name in names.items() if has(flag)) or "no VNNI"
    version = importlib.metadata.version
    return (
        f"{processor()} with {features}; {threads} threads. ONNX Runtime "
        f"{version('onnxruntime')}; OpenVINO {version('openvino')} with NNCF {version('nncf')}."
    )


def memory_mib(name: str) -> float:
    """This process's VmRSS (resident now) or VmHWM (at its peak)."""
    return int(_field("/proc/self/status", name).split()[0]) / KIB_PER_MIB


def limit(loop: str, threads: int, *sizes: int) -> float:
    """Runs one of limits.c's loops, and gives billions of operations, or of bytes, a second."""
    numbers = map(str, (threads, *sizes))
    return float(subprocess.check_output([places.LIMITS_PROGRAM, loop, *numbers]))
