"""Running a model on strings."""

import queue
import threading
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from qrt import _native
from qrt._encoding import Option, encode_options, encode_text, is_missing
from qrt._errors import InvalidError
from qrt._model import Model, decode_items
from qrt._results import Answer, Classification, Generation, Tokens
from qrt._samples import is_text_pair

Texts = str | Iterable[str]
Pairs = Iterable[Sequence[str]]


class _AbandonedError(Exception):
    """Ends a generation whose pieces no one reads any more."""


def _is_one(texts: Texts | Pairs) -> bool:
    return isinstance(texts, str) or is_missing(texts)


def _listed(texts: Texts | Pairs, noun: str) -> list[Any]:
    # Iterating over a dict or a data frame would give the names of its columns.
    if isinstance(texts, bytes | Mapping) or hasattr(texts, "columns"):
        raise TypeError(f"expected a {noun} or a list of them, not {type(texts).__name__}")
    return list(texts)


def _split_pairs(samples: list[Any]) -> tuple[list[str], list[str] | None]:
    """The first and the second texts, if the samples are pairs."""
    if not samples or not is_text_pair(samples[0]):
        return samples, None
    for index, sample in enumerate(samples):
        if not is_text_pair(sample):
            raise TypeError(f"sample 0 is a pair of texts, but sample {index} is not")
    return [first for first, _ in samples], [second for _, second in samples]


def _encode_texts(texts: Texts | Pairs, noun: str) -> tuple[bytes, ...]:
    if _is_one(texts):
        return (encode_text(texts, f"the {noun}"),)
    listed = _listed(texts, noun)
    if listed and is_text_pair(listed[0]):
        raise TypeError(f"{noun} 0 is a pair, where one text is expected")
    return tuple(encode_text(text, f"{noun} {index}") for index, text in enumerate(listed))


class TextModel(Model):
    """A model with its tokenizer, compiled for a device. Any thread may call it.

    Each call takes one string and gives one result, or takes many, batches them, and gives a list
    in their order. A single string beside many second texts, or the reverse, goes with each of
    them. `predict`, `classify` and `tokenize` also take one list of pairs.

    The options are the command line's, such as `max_length=128`; those of a call override
    the model's.
    """

    _takes = "text"

    @property
    def max_length(self) -> int:
        """The tokens to which a text is truncated."""
        return int(self._describe()["max_length"])

    def _call(
        self,
        call: "_native._Call",
        texts: Texts | Pairs,
        pairs: Texts | None,
        options: dict[str, Option],
    ) -> Any:
        nouns = ("question", "context") if call == "answer" else ("text", "pair")
        # A tuple is any sequence of texts. But a model with one score may be a reranker, for which
        # sentence-transformers takes a tuple as one pair.
        is_lone_pair = pairs is None and isinstance(texts, tuple) and is_text_pair(texts)
        if is_lone_pair and call in ("classify", "predict") and self.task == "regression":
            raise TypeError(
                f"a tuple of two texts may be one pair or two samples; call {call}(query, passage) "
                "for a pair, or give the samples as a list"
            )
        if pairs is None and call in ("classify", "predict", "tokenize") and not _is_one(texts):
            texts, pairs = _split_pairs(_listed(texts, nouns[0]))
        first = _encode_texts(texts, nouns[0])
        second = None if pairs is None else _encode_texts(pairs, nouns[1])
        if second is not None:
            if isinstance(pairs, str):
                second *= len(first)
            elif isinstance(texts, str):
                first *= len(second)
            if len(first) != len(second):
                raise InvalidError(f"{len(first)} {nouns[0]}s, but {len(second)} {nouns[1]}s")
        items = _native.call_model(
            self._loaded(), call, first, second, encode_options(options), None
        )
        results = decode_items(call, items)
        is_single = isinstance(texts, str) and isinstance(pairs, str | None)
        return results[0] if is_single else results

    # To a type checker a str is also an iterable of them, hence the overlaps.

    @overload
    def tokenize(self, texts: str, pairs: str | None = None, **options: Option) -> Tokens: ...  # type: ignore[overload-overlap]
    @overload
    def tokenize(
        self, texts: Iterable[str] | Pairs, pairs: Iterable[str] | None = None, **options: Option
    ) -> list[Tokens]: ...
    def tokenize(self, texts: Texts | Pairs, pairs: Texts | None = None, **options: Option) -> Any:
        """The tokens that the model would be given, with the special ones and no padding."""
        return self._call("tokenize", texts, pairs, options)

    @overload
    def predict(  # type: ignore[overload-overlap]
        self, texts: str, pairs: str | None = None, **options: Option
    ) -> dict[str, Any]: ...
    @overload
    def predict(
        self, texts: Iterable[str] | Pairs, pairs: Iterable[str] | None = None, **options: Option
    ) -> list[dict[str, Any]]: ...
    def predict(self, texts: Texts | Pairs, pairs: Texts | None = None, **options: Option) -> Any:
        """The answer of a model of any task, as the JSON object that `qrt run` prints."""
        return self._call("predict", texts, pairs, options)

    @overload
    def classify(  # type: ignore[overload-overlap]
        self, texts: str, pairs: str | None = None, **options: Option
    ) -> Classification: ...
    @overload
    def classify(
        self, texts: Iterable[str] | Pairs, pairs: Iterable[str] | None = None, **options: Option
    ) -> list[Classification]: ...
    def classify(self, texts: Texts | Pairs, pairs: Texts | None = None, **options: Option) -> Any:
        """The label and the scores of a text or a pair, or the entities in a text."""
        return self._call("classify", texts, pairs, options)

    @overload
    def answer(self, questions: str, contexts: str, **options: Option) -> Answer: ...  # type: ignore[overload-overlap]
    @overload
    def answer(
        self, questions: Iterable[str], contexts: Iterable[str], **options: Option
    ) -> list[Answer]: ...
    def answer(self, questions: Texts, contexts: Texts, **options: Option) -> Any:
        """The span of the context, which may be of any length, that best answers the question."""
        return self._call("answer", questions, contexts, options)

    def embed(self, texts: Texts, **options: Option) -> NDArray[np.float32]:
        """A vector for one text, or a matrix with a row for each."""
        embeddings: NDArray[np.float32] = self._call("embed", texts, None, options)
        return embeddings

    @overload
    def generate(self, texts: str, **options: Option) -> Generation: ...  # type: ignore[overload-overlap]
    @overload
    def generate(self, texts: Iterable[str], **options: Option) -> list[Generation]: ...
    def generate(self, texts: Texts, **options: Option) -> Any:
        """The output of an encoder-decoder model, such as a translation."""
        return self._call("generate", texts, None, options)

    def stream(self, text: str, **options: Option) -> Generator[str, None, None]:
        """The text that `generate` gives, in pieces as they become certain.

        Closing or dropping the iterator stops the work.
        """
        return _stream(self._loaded(), encode_text(text, "the text"), encode_options(options))


def _stream(
    model: "_native._Model", text: bytes, options: tuple[bytes, ...]
) -> Generator[str, None, None]:
    # The queue has no bound, so that a slow reader does not keep the model from other callers.
    pieces: queue.SimpleQueue[str | BaseException | None] = queue.SimpleQueue()
    abandoned = threading.Event()

    def take(piece: str) -> None:
        if abandoned.is_set():
            raise _AbandonedError
        if piece:
            pieces.put(piece)

    def generate() -> None:
        try:
            _native.call_model(model, "generate", (text,), None, options, take)
        except _AbandonedError:
            pass
        except BaseException as error:
            pieces.put(error)
        else:
            pieces.put(None)

    try:
        threading.Thread(target=generate, name="qrt.stream", daemon=True).start()
        while (piece := pieces.get()) is not None:
            if isinstance(piece, BaseException):
                raise piece
            yield piece
    finally:
        abandoned.set()
