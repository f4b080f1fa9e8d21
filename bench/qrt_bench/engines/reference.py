"""The right answers: ONNX Runtime with no optimisation, so that it runs the graph as written."""

import onnxruntime

from qrt_bench.engines import Options, Stream
from qrt_bench.engines.with_onnxruntime import session_options, stream_of


class Engine:
    def __init__(self, options: Options) -> None:
        settings = session_options(options)
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(
            options.model, settings, ["CPUExecutionProvider"]
        )

    def stream(self) -> Stream:
        return stream_of(self._session)
