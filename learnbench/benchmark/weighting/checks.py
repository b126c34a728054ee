"""The checks that `learnbench check` runs on a concept weighter."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.execution.runtime import configure_runtime
from learnbench.benchmark.model import Context
from learnbench.benchmark.registry.discovery import ModelFile
from learnbench.benchmark.weighting.collection import Collection
from learnbench.benchmark.weighting.material import Article, Link, Material, Node
from learnbench.benchmark.weighting.protocol import (
    compute_validated_weights,
    require_weighter,
    split_examples,
    train_weighter,
)
from learnbench.benchmark.weighting.sources import DATASET_STORE


class WeighterChecks:
    """Weighters receive no test labels and are not serialized, so neither needs a check."""

    def __init__(self, model_file: ModelFile) -> None:
        self._model_class = require_weighter(model_file.load())
        examples = Collection.load(DATASET_STORE.prepare("lectures").path).examples
        self._train_examples, test_examples = split_examples(examples, fold=0)
        self._materials = [example.material for example in test_examples]

    def get_checks(self) -> dict[str, Callable[[], None]]:
        return {
            "contract": self.check_contract,
            "independence": self.check_independence,
            "determinism": self.check_determinism,
        }

    def check_contract(self) -> None:
        empty_material = Material(title="An empty graph", text="", nodes={}, edges=[])
        node = Node("identified", Article(name="stack"), Link(mentions=1, context=1))
        single_node_material = replace(
            empty_material, title="One concept, without text", nodes={"stack": node}
        )
        self._run_weighter([*self._materials, empty_material, single_node_material])

    def check_independence(self) -> None:
        if self._run_weighter(self._materials[::-1])[::-1] != self._run_weighter(self._materials):
            raise LearnbenchError(
                "The result of weigh() depends on earlier calls of weigh(). Update the model's "
                "state only in fit() and learn()."
            )

    def check_determinism(self) -> None:
        if self._run_weighter(self._materials) != self._run_weighter(self._materials):
            raise LearnbenchError(
                "Two runs with the same seed returned different rankings. Seed every random "
                "generator with self.context.seed."
            )

    def _run_weighter(self, materials: Sequence[Material]) -> list[list[str]]:
        """Train a new weighter, and return the ranked concept ids of each material."""
        configure_runtime(seed=0, thread_count=1)
        weighter = self._model_class(self._model_class.create_config("cpu"), Context())
        train_weighter(weighter, self._train_examples)
        return [
            material.rank_concepts(compute_validated_weights(weighter, material))
            for material in materials
        ]
