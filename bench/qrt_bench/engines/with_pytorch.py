"""transformers' `generate`, with PyTorch's dynamic INT8 Linears unless told to stay in FP32."""

import warnings

import torch
from transformers import AutoModelForSeq2SeqLM

from qrt_bench import sentences
from qrt_bench.engines import Feed, Options, Output, Stream


class Engine:
    def __init__(self, options: Options) -> None:
        torch.set_num_threads(options.threads)
        self._beams = options.beams
        self._model = AutoModelForSeq2SeqLM.from_pretrained(options.folder).eval()
        if not options.float32:
            with warnings.catch_warnings(action="ignore"):  # of deprecation
                self._model = torch.ao.quantization.quantize_dynamic(self._model, {torch.nn.Linear})

    def stream(self) -> Stream:
        def run(feed: Feed) -> Output:
            with torch.inference_mode():
                ids = self._model.generate(
                    input_ids=torch.from_numpy(feed["input_ids"]),
                    attention_mask=torch.from_numpy(feed["attention_mask"]),
                    num_beams=self._beams,
                    max_new_tokens=sentences.MAX_NEW_TOKENS,
                )
            # Beam search pads with the end token.
            rows, end = ids[:, 1:].tolist(), self._model.generation_config.eos_token_id
            return sentences.answer([r[: r.index(end) + 1] if end in r else r for r in rows])

        return run
