"""What INT8 costs two trained networks, on all of MNIST's test images."""

import functools

import pytest

from support import qrt, shared_path

NORMALISED = ("--mean", 0.1307 * 255, "--scale", 0.3081 * 255)
ONE_THREAD = ("-d", "CPU", "--threads", 1)
RIGHT_IN_ONNXRUNTIME = {"lenet": 9813, "burn_mnist_bn": 9916}
IMAGES = 10_000
MOST_LOST = 10


@functools.cache
def right_answers(model):
    images = shared_path("data/mnist/t10k-images-idx3-ubyte.gz")
    labels = shared_path("data/mnist/t10k-labels-idx1-ubyte.gz")
    report = qrt("eval", model, *ONE_THREAD, "--data", images, "--labels", labels, *NORMALISED)
    return round(report["metrics"]["accuracy"] * IMAGES)


@pytest.mark.parametrize("calibrator", ["absmax", "hist", "kl"])
@pytest.mark.parametrize("name", RIGHT_IN_ONNXRUNTIME)
def test_a_hundred_images_calibrate_to_a_tenth_of_a_point(tmp_path, name, calibrator):
    model, int8 = shared_path(f"data/models/mnist/{name}.onnx"), tmp_path / "int8.onnx"
    data = ("--data", shared_path("data/mnist/mnist_5k.csv.gz"), "--samples", 100, *NORMALISED)
    qrt("quantize", model, *ONE_THREAD, *data, "--calibrator", calibrator, "-o", int8)
    assert right_answers(model) == RIGHT_IN_ONNXRUNTIME[name]
    assert right_answers(int8) >= right_answers(model) - MOST_LOST
