"""How far a quantized model's outcome is from FP32's."""

import numpy as np
from numpy.typing import NDArray

from qrt_bench.accuracy.samples import Outcome

NEIGHBOURS = 10


def agreement(own: Outcome, fp32: Outcome) -> float:
    return float(np.mean(np.equal(own.predictions, fp32.predictions)))


def error(own: Outcome, fp32: Outcome) -> float:
    """The root mean square difference of their values."""
    assert own.values is not None
    assert fp32.values is not None
    return float(np.sqrt(np.mean(np.square(own.values - fp32.values, dtype=np.float64))))


def _neighbours(outcome: Outcome) -> NDArray[np.intp]:
    """For each of the normalized embeddings, the rows of the nearest other ones."""
    assert outcome.values is not None
    cosines = outcome.values @ outcome.values.T
    np.fill_diagonal(cosines, -np.inf)
    return np.argpartition(cosines, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]


def neighbours_kept(own: Outcome, fp32: Outcome) -> float:
    matches = _neighbours(fp32)[:, :, None] == _neighbours(own)[:, None, :]
    return float(matches.any(axis=2).mean())
