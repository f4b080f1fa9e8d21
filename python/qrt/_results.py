"""The types of the dictionaries that qrt returns. They are the command line's JSON."""

from typing import TypedDict


class Device(TypedDict):
    name: str
    full_name: str
    kind: str
    plugin: str
    isa: str
    precisions: str
    memory_bytes: int


class Tokens(TypedDict):
    input_ids: list[int]
    attention_mask: list[int]
    token_type_ids: list[int]
    input_truncated: bool


class Entity(TypedDict):
    """`start` and `end` are indices into the text."""

    label: str
    text: str
    score: float
    start: int
    end: int


class Classification(TypedDict, total=False):
    """A model that classifies tokens gives `entities`; any other, `label`, `score` and `scores`.

    A multi-label model adds the `labels` that apply. An image given by its path adds `file`.
    """

    device: str
    file: str
    label: str
    score: float
    scores: list[float]
    labels: list[str]
    entities: list[Entity]
    input_truncated: bool


class Answer(TypedDict):
    """`start` and `end` are indices into the context."""

    device: str
    answer: str
    score: float
    start: int
    end: int
    input_truncated: bool


class Generation(TypedDict):
    device: str
    text: str
    token_ids: list[int]
    input_truncated: bool
    output_truncated: bool
