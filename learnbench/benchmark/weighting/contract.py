"""The base class of concept weighters."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from learnbench.benchmark.model import TextModel
from learnbench.benchmark.weighting.material import Material

Weights = Mapping[str, float]  # by node id; a higher weight means a more important concept


class Weighter[ConfigT](TextModel[ConfigT], ABC):
    uses_labels: ClassVar[bool] = False  # if True, `learn` is called and tables show a caveat

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.uses_labels and "uses labels" not in cls.caveat:
            cls.caveat = ", ".join(filter(None, [cls.caveat, "uses labels"]))

    def fit(self, materials: Sequence[Material]) -> None:
        """Learn from the training materials, without labels. `materials` may be empty."""

    def learn(self, materials: Sequence[Material], golds: Sequence[set[str]]) -> None:
        """Learn from the training materials and their gold concept ids. Called after `fit`."""

    @abstractmethod
    def weigh(self, material: Material) -> Weights:
        """Return a finite weight for each id in `material.nodes`."""
