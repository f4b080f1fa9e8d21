"""Networks for rows of features, with random weights."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from qrt_bench.engines import Feed
from qrt_bench.wide.networks import samples
from qrt_bench.wide.networks.export import BATCH, write


def _perceptron(*widths: int) -> nn.Sequential:
    layers = []
    for inputs, outputs in pairwise(widths):
        linear = nn.Linear(inputs, outputs)
        nn.init.kaiming_normal_(linear.weight)
        layers += [linear, nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def perceptron(_: Path, folder: Path) -> None:
    features = 256
    numbers = samples.numbers("features")
    feeds = samples.feeds(lambda rows: numbers(rows, features), (1,), (4096,), (256,))
    write(_perceptron(features, 1024, 512, 256, 10), feeds, BATCH, {"logits": BATCH}, folder)


class Recommender(nn.Module):
    """DLRM with Criteo's features, and small tables."""

    NUMBERS = 13
    TABLES = 26
    ROWS = 10_000
    WIDTH = 64

    def __init__(self) -> None:
        super().__init__()
        self.bottom = nn.Sequential(_perceptron(self.NUMBERS, 512, 256, self.WIDTH), nn.ReLU())
        self.tables = nn.ModuleList(nn.Embedding(self.ROWS, self.WIDTH) for _ in range(self.TABLES))
        for table in self.tables:
            nn.init.normal_(table.weight, std=self.WIDTH**-0.5)
        self.rows, self.columns = torch.tril_indices(self.TABLES + 1, self.TABLES + 1, -1)
        self.top = _perceptron(self.WIDTH + len(self.rows), 512, 512, 256, 1)

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        dense = self.bottom(numbers)
        found = [table(categories[:, index]) for index, table in enumerate(self.tables)]
        vectors = torch.stack((dense, *found), 1)
        products = torch.bmm(vectors, vectors.transpose(1, 2))[:, self.rows, self.columns]
        return self.top(torch.cat((dense, products), 1)).sigmoid()


def recommender(_: Path, folder: Path) -> None:
    numbers, generator = samples.numbers("numbers"), np.random.default_rng(1)

    def draw(rows: int) -> Feed:
        categories = generator.integers(Recommender.ROWS, size=(rows, Recommender.TABLES))
        return {**numbers(rows, Recommender.NUMBERS), "categories": categories}

    feeds = samples.feeds(draw, (16,), (2048,), (256,))
    write(Recommender(), feeds, BATCH, {"clicks": BATCH}, folder)
