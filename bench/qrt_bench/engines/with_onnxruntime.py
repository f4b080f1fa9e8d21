"""ONNX Runtime's CPU provider."""

import onnxruntime

from qrt_bench.engines import Feed, Options, Output, Stream

ERRORS_ONLY = 3


def session_options(options: Options) -> onnxruntime.SessionOptions:
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = ERRORS_ONLY
    settings.intra_op_num_threads = options.threads // options.streams
    if options.avoid_saturation:
        settings.add_session_config_entry("session.x64quantprecision", "1")
    extents = dict(zip(("batch", "sequence"), options.shape or (), strict=False))
    for name, extent in (extents | options.named_extents).items():
        settings.add_free_dimension_override_by_name(name, extent)
    return settings


def stream_of(session: onnxruntime.InferenceSession) -> Stream:
    def run(feed: Feed) -> Output:
        output: Output = session.run(None, feed)[0]
        return output

    return run


class Engine:
    def __init__(self, options: Options) -> None:
        settings = session_options(options)
        path = options.model
        if options.cache:
            # Its quickest start: the graph as optimised for this CPU, with the weights, already
            # packed, in a file that it maps.
            saved = options.cache / "model.onnx"
            if saved.exists():
                path = saved
                level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
                settings.graph_optimization_level = level
            else:
                settings.optimized_model_filepath = str(saved)
                add = settings.add_session_config_entry
                add("session.optimized_model_external_initializers_file_name", "weights")
                add("session.save_external_prepacked_constant_initializers", "1")
        self._session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])

    def stream(self) -> Stream:
        return stream_of(self._session)
