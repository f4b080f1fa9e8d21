"""OpenVINO's CPU plugin."""

import openvino

from qrt_bench.engines import Feed, Options, Output, Stream


class Engine:
    def __init__(self, options: Options) -> None:
        settings: dict[str, str | int | bool] = {
            "PERFORMANCE_HINT": "LATENCY" if options.streams == 1 else "THROUGHPUT",
            "INFERENCE_NUM_THREADS": options.threads,
            "NUM_STREAMS": str(options.streams),
        }
        if options.float32:
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        if options.avoid_saturation:
            settings["LP_TRANSFORMS_MODE"] = False  # the same rounding, with FP32 products
        if options.cache:
            settings["CACHE_DIR"] = str(options.cache)

        core = openvino.Core()
        if options.shape or options.input_shapes:
            model = core.read_model(options.model)
            alike = {port.any_name: options.shape for port in model.inputs}
            shapes = options.input_shapes or alike
            model.reshape({name: openvino.PartialShape(shape) for name, shape in shapes.items()})
            self._compiled = core.compile_model(model, "CPU", settings)
        else:
            # Given a path, it does not read a model that it has in its cache.
            self._compiled = core.compile_model(options.model, "CPU", settings)
        self._streams = options.streams

    def stream(self) -> Stream:
        request = self._compiled.create_infer_request()

        def run(feed: Feed) -> Output:
            if self._streams == 1:
                request.infer(feed, share_inputs=True, share_outputs=True)
            else:
                request.start_async(feed, share_inputs=True)
                request.wait()
            output: Output = request.get_output_tensor(0).data
            return output

        return run
