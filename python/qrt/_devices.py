"""The devices that qrt can run on."""

import json

from qrt import _native
from qrt._errors import log
from qrt._results import Device


def devices() -> list[Device]:
    """Lists the devices, as `qrt devices` does. Why a plugin gave none is logged as a warning."""
    report = json.loads(_native.devices())
    for problem in report["problems"]:
        log(True, problem)
    found: list[Device] = report["devices"]
    return found
