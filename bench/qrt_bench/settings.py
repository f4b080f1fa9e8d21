"""The ways of running each tool that are tried. A tool is judged by the best of its settings."""

from dataclasses import dataclass, field, replace

from qrt_bench import machine
from qrt_bench.engines import Options
from qrt_bench.models import Model
from qrt_bench.prepare import RECIPES, prepared

QRT = "qrt"
ONNXRUNTIME = "ONNX Runtime"
OPENVINO = "OpenVINO"
CTRANSLATE2 = "CTranslate2"
PYTORCH = "PyTorch"
PEERS = (ONNXRUNTIME, OPENVINO)
TRANSLATION_PEERS = (CTRANSLATE2, PYTORCH)
OPENVINO_WITHOUT_AMX = "OpenVINO held to VNNI"  # ONNX Runtime has no such switch

# The greatest error that still counts as the model's answer, relative to the output's size.
FP32_TOLERANCE = 1e-3
QRT_INT8_TOLERANCE = 0.3
PEER_INT8_TOLERANCE = 0.8  # lenient, since ruling a peer out would flatter qrt

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Setting:
    tool: str
    label: str
    engine: str  # a module under engines/
    options: Options
    tolerance: float = PEER_INT8_TOLERANCE
    environment: dict[str, str] = field(default_factory=dict)

    def varied(self, label: str, options: Options) -> "Setting":
        return replace(self, label=f"{self.label}, {label}", options=options)

    def fixed_to(self, shape: Shape) -> "Setting":
        return self.varied("fixed shape", replace(self.options, shape=shape))


@dataclass(frozen=True)
class Field:
    """Who takes part, and on how many threads."""

    tools: tuple[str, ...]
    threads: int

    def _options(self, model: Model, form: str) -> Options:
        return Options(prepared(model, form), self.threads)

    def reference(self, model: Model) -> Setting:
        return Setting("reference", "FP32", "reference", self._options(model, "stock"))

    def int8(self, model: Model, shape: Shape | None) -> list[Setting]:
        """`shape` is that of all the inputs to come, if they have only one."""
        settings = []
        if QRT in self.tools:
            options = self._options(model, "qrt-int8")
            settings += [Setting(QRT, "INT8", "with_qrt", options, QRT_INT8_TOLERANCE)]
        if ONNXRUNTIME in self.tools:
            settings += self._onnxruntime_int8(model, shape)
        if OPENVINO in self.tools:
            settings += self._openvino_int8(model, shape)
        return settings

    def _onnxruntime_int8(self, model: Model, shape: Shape | None) -> list[Setting]:
        def setting(label: str, form: str) -> Setting:
            return Setting(ONNXRUNTIME, label, "with_onnxruntime", self._options(model, form))

        static = setting("static QDQ", "onnxruntime-static")
        if not model.is_transformer:
            return [static, static.fixed_to(shape)] if shape else [static]
        # Told the shape, it runs a transformer's QDQ graph several times slower.
        dynamic = setting("optimizer, dynamic INT8", "onnxruntime-dynamic")
        return [dynamic.fixed_to(shape) if shape else dynamic, static]

    def _openvino_int8(
        self, model: Model, shape: Shape | None, form: str = "openvino-int8"
    ) -> list[Setting]:
        options = self._options(model, form)
        default = Setting(OPENVINO, "NNCF INT8", "with_openvino", options)
        settings = [default, default.fixed_to(shape)] if shape else [default]
        likeliest = settings[-1]
        if machine.has("avx512_bf16"):
            settings += [likeliest.varied("no BF16", replace(likeliest.options, float32=True))]
        if machine.has("amx_int8"):
            held = {"ONEDNN_MAX_CPU_ISA": "AVX512_CORE_BF16"}
            settings += [replace(likeliest, tool=OPENVINO_WITHOUT_AMX, environment=held)]
        return settings

    def one_file(self, model: Model, form: str, shape: Shape) -> list[Setting]:
        """A peer's INT8 file, in qrt and in the runtimes for which it was made."""
        options = self._options(model, form)
        settings = [Setting(QRT, "the peer's file", "with_qrt", options)]
        if form == "nncf-onnx":
            settings += [Setting(ONNXRUNTIME, "NNCF INT8", "with_onnxruntime", options)]
        if RECIPES[form].tool == "nncf":
            settings += self._openvino_int8(model, shape, form)
        else:
            settings += [
                s
                for s in self._onnxruntime_int8(model, shape)
                if s.options.folder == options.folder
            ]
        return [setting for setting in settings if setting.tool in self.tools]

    def fp32(self, model: Model, shape: Shape) -> list[Setting]:
        stock = replace(self._options(model, "stock"), float32=True)
        settings = []
        if QRT in self.tools:
            settings += [Setting(QRT, "FP32", "with_qrt", stock)]
        if ONNXRUNTIME in self.tools:
            optimized = self._options(model, "onnxruntime-fp32")
            settings += [
                Setting(ONNXRUNTIME, "FP32", "with_onnxruntime", stock).fixed_to(shape),
                Setting(ONNXRUNTIME, "optimizer, FP32", "with_onnxruntime", optimized),
            ]
        if OPENVINO in self.tools:
            any_shape = Setting(OPENVINO, "FP32", "with_openvino", stock)
            settings += [any_shape, any_shape.fixed_to(shape)]
        return [replace(setting, tolerance=FP32_TOLERANCE) for setting in settings]
