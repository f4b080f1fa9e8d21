"""The Fourier transforms against NumPy, and their windows and filters against ONNX Runtime."""

import numpy as np
import pytest

from graphs import reals
from one_node import Fed, assert_agrees, run_in_qrt, save_node
from written_graphs import save_text


def as_parts(numbers):
    return np.float32(np.stack([numbers.real, numbers.imag], -1))


# Each radix, products of them, and primes that are too large to be one.
@pytest.mark.parametrize("length", [1, 2, 3, 8, 20, 77, 97, 128, 400, 514])
@pytest.mark.parametrize("form", ["fft", "ifft", "rfft", "irfft"])
def test_dft(tmp_path, form, length):
    axis, given = length % 2 + 1, length + length % 3 - (length > 1)
    shape = (3, given, 7) if axis == 1 else (3, 7, given)
    x = reals(*shape, 1 if form == "rfft" else 2)
    numbers = x[..., 0] if form == "rfft" else x[..., 0] + 1j * x[..., 1]
    y = getattr(np.fft, form)(numbers, length, axis)
    expected = np.float32(y[..., None]) if form == "irfft" else as_parts(y)
    settings = {"axis": axis, "inverse": int(form[0] == "i"), "onesided": int("r" in form)}
    node = save_node(tmp_path, "DFT", [Fed(x, [0]), np.int64(length)], **settings)
    assert_agrees(*node, 5e-5, {"y0": expected})


@pytest.mark.parametrize("length", [6, 64, 101])
def test_dft_of_a_varying_length_along_an_axis_that_is_an_input(tmp_path, length):
    x = reals(2, 3, length, 1)
    node = save_node(tmp_path, "DFT", [Fed(x, [2]), None, np.int64(-2)], 20)
    assert_agrees(*node, 5e-5, {"y0": as_parts(np.fft.fft(x[..., 0]))})


@pytest.mark.parametrize(
    ("shape", "window", "length", "onesided"),
    [((2, 300, 1), 20, None, 1), ((1, 300), 64, 64, 1), ((2, 90, 1), None, 15, 0)],
)
def test_stft(tmp_path, shape, window, length, onesided):
    operands = [Fed(reals(*shape), [0, 1]), np.int64(5), window and reals(window)]
    operands.append(length and np.int64(length))
    assert_agrees(*save_node(tmp_path, "STFT", operands, onesided=onesided), 1e-4)


@pytest.mark.parametrize("periodic", [0, 1])
@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
def test_windows(tmp_path, op, periodic):
    assert_agrees(*save_node(tmp_path, op, [np.int32(400)], periodic=periodic))


@pytest.mark.parametrize(("filters", "length"), [(8, 16), (80, 400)])
def test_mel_filters(tmp_path, filters, length):
    operands = [*np.int64([filters, length, 16000]), *np.float32([20, 7600])]
    assert_agrees(*save_node(tmp_path, "MelWeightMatrix", operands))


def test_the_phase_of_exact_zeros_is_that_of_atan2(tmp_path):
    text = """g (float[1, 4, 1] x) => (float[] phase) {
        spectrum = DFT(x)
        re = Gather<axis = 2>(spectrum, first)
        im = Gather<axis = 2>(spectrum, second)
        ratio = Div(im, re)
        angle = Atan(ratio)
        above = Greater(im, zero)
        left = Less(re, zero)
        up = Add(angle, pi)
        down = Sub(angle, pi)
        turned = Where(above, up, down)
        phase = Where(left, turned, angle) }"""
    numbers = {"first": 0, "second": 1, "zero": np.float32(0), "pi": np.float32(np.pi)}
    got = run_in_qrt(save_text(tmp_path, text, **numbers), {"x": np.full((1, 4, 1), -1, "f")})
    np.testing.assert_allclose(got["phase"], [[np.pi, 0, 0, 0]], atol=1e-6)
