"""CTranslate2, which reads its CT2_ variables when it is imported."""

import ctranslate2
from tokenizers import Tokenizer

from qrt_bench import sentences
from qrt_bench.engines import Feed, Options, Output, Stream


class Engine:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._ids = Tokenizer.from_file(str(options.folder / "tokenizer.json")).get_vocab()
        self._tokens = {number: token for token, number in self._ids.items()}
        self._translator = ctranslate2.Translator(
            str(options.folder),
            compute_type="int8",
            inter_threads=options.replicas,
            intra_threads=options.threads // options.replicas,
        )

    def stream(self) -> Stream:
        def run(feed: Feed) -> Output:
            rows = zip(feed["input_ids"], feed["attention_mask"], strict=True)
            sources = [[self._tokens[i] for i in ids[mask == 1].tolist()] for ids, mask in rows]
            results = self._translator.translate_batch(
                sources,
                max_batch_size=len(sources) // self._options.replicas,
                beam_size=self._options.beams,
                max_decoding_length=sentences.MAX_NEW_TOKENS,
                return_end_token=True,
            )
            return sentences.answer([[self._ids[t] for t in r.hypotheses[0]] for r in results])

        return run
