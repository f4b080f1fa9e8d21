"""qrt's text API, which tokenizes and decodes too, where the peers start and end with tokens."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_size_t, c_void_p

from qrt_bench import sentences
from qrt_bench.engines import Feed, Options, Output, Stream
from qrt_bench.engines.with_qrt import ERROR_BYTES, Tensor, check, library, option_list, view

library.qrt_generate.argtypes = (
    *(c_void_p, c_void_p, c_size_t, c_void_p),  # model, texts, count, options
    *(c_void_p, c_void_p, c_char_p),  # hooks, result, error
)
library.qrt_result_tensor.argtypes = (c_void_p, c_size_t, c_char_p)
library.qrt_result_tensor.restype = POINTER(Tensor)


class Engine:
    """The model lasts as long as the process."""

    def __init__(self, options: Options) -> None:
        pairs = option_list(
            {
                "device": "CPU",
                "threads": options.threads,
                "num_beams": options.beams,
                "max_new_tokens": 1 if options.first_token_only else sentences.MAX_NEW_TOKENS,
            }
        )
        error = ctypes.create_string_buffer(ERROR_BYTES)
        self._model = c_void_p()
        check(
            library.qrt_model_open(bytes(options.folder), pairs, byref(self._model), error), error
        )

    def stream(self) -> Stream:
        error = ctypes.create_string_buffer(ERROR_BYTES)

        def run(feed: Feed) -> Output:
            count = len(feed["lines"])
            texts = (c_char_p * count)(*(sentences.texts()[i].encode() for i in feed["lines"]))
            result = c_void_p()
            arguments = (self._model, texts, count, None, None, byref(result), error)
            check(library.qrt_generate(*arguments), error)
            ids = [library.qrt_result_tensor(result, i, b"token_ids") for i in range(count)]
            answer = sentences.answer([view(tensor.contents, "<i4").tolist() for tensor in ids])
            library.qrt_result_release(result)
            return answer

        return run
