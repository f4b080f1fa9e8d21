"""Image models, in the very files whose speed `bench/run` measures. No labels are at hand."""

import os

from qrt_bench import photographs, prepare
from qrt_bench.accuracy.measure import Outcome
from qrt_bench.accuracy.methods import DEFAULT, FP32, NNCF, ONNXRUNTIME_STATIC, Method
from qrt_bench.engines import Options
from qrt_bench.models import Model
from qrt_bench.settings import Setting
from qrt_bench.worker import Runner, Worker

FORMS = {
    FP32: "stock",
    DEFAULT: "qrt-int8",
    NNCF: "openvino-int8",
    ONNXRUNTIME_STATIC: "onnxruntime-static",
}


def outcome(model: Model, method: Method) -> Outcome:
    prepare.download(model.download)
    folder = prepare.prepared(model, FORMS[method])
    options = Options(folder, len(os.sched_getaffinity(0)), float32=True)
    feeds = photographs.crops(model, photographs.FOR_TESTS)
    with Worker(Setting(method.tool, method.title, method.engine, options), feeds) as worker:
        logits = worker.call(Runner.answers).reshape(len(feeds), -1)
    return Outcome(None, [str(row.argmax()) for row in logits], logits)
