"""OpenBLAS's serial build shares a buffer among its callers, so qrt must call it one at a time."""

import subprocess

import numpy as np
import pytest

from support import qrt

small_models = pytest.importorskip("small_models")

# Sleeping between the two loops makes sure that a second caller would overwrite the buffer.
SERIAL_OPENBLAS = """
#include <unistd.h>
static float buffer[4096];
int openblas_get_parallel(void) { return 0; }
void cblas_sgemm(int order, int ta, int tb, int m, int n, int k, float alpha, const float *a,
                 int lda, const float *b, int ldb, float beta, float *c, int ldc) {
    for (int i = 0; i < m * n; i++) {
        buffer[i] = 0;
        for (int j = 0; j < k; j++)
            buffer[i] += a[i / n * lda + j] * b[j * ldb + i % n];
    }
    usleep(100);
    for (int i = 0; i < m * n; i++)
        c[i / n * ldc + i % n] = 2 * buffer[i];
}
"""


def test_a_product_on_several_threads_is_right(tmp_path, monkeypatch):
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libopenblas.so.0"]
    subprocess.run(command, input=SERIAL_OPENBLAS, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    matrices = ("float32", ["count", 16, 16])
    model = small_models.save_graph(
        tmp_path / "product.onnx",
        [small_models.node("MatMul", ["a", "b"], ["y"])],
        {"a": matrices, "b": matrices},
        {"y": matrices},
    )
    a, b = small_models.normal(0, 400, 16, 16), small_models.normal(1, 400, 16, 16)
    np.savez(tmp_path / "in.npz", a=a, b=b)
    files = ("-i", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    qrt("run", model, "-d", "CPU", "--threads", 2, *files)
    # The stand-in doubles its result, which shows that it was the library that ran.
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["y"], 2 * a @ b, atol=1e-4)
