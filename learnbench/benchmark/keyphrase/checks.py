"""The checks that `learnbench check` runs on a keyphrase extractor."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.execution.runtime import configure_runtime
from learnbench.benchmark.keyphrase.contract import Extractor, Ranking
from learnbench.benchmark.keyphrase.corpus import Corpus
from learnbench.benchmark.keyphrase.documents import tag_texts
from learnbench.benchmark.keyphrase.protocol import extract_validated_rankings, require_extractor
from learnbench.benchmark.keyphrase.sources import DATASET_STORE
from learnbench.benchmark.model import Context
from learnbench.benchmark.registry.discovery import ModelFile

_PHRASE_COUNT = 5
_EDGE_CASE_TEXTS = ("", "It is.", "Photosynthesis")  # empty, without a noun, and a single word


class ExtractorChecks:
    """Extractors receive no labels and are not serialized, so neither needs a check."""

    def __init__(self, model_file: ModelFile) -> None:
        self._model_class = require_extractor(model_file.load())
        entries = Corpus.load(DATASET_STORE.prepare("lessons").path).entries[:4]
        self._documents = tag_texts([*(entry.text for entry in entries), *_EDGE_CASE_TEXTS])

    def get_checks(self) -> dict[str, Callable[[], None]]:
        return {
            "contract": self.check_contract,
            "independence": self.check_independence,
            "determinism": self.check_determinism,
        }

    def check_contract(self) -> None:
        _, rankings = self._first_run
        for ranking in rankings:
            if ranking != sorted(ranking, key=lambda pair: -pair[1]):
                raise LearnbenchError(
                    "The phrases are not in descending order of score. Return the highest score "
                    "first."
                )
        if not any(rankings):
            raise LearnbenchError(
                f"The extractor returned no phrase for any of {len(rankings)} documents. Return "
                "(phrase, score) pairs."
            )

    def check_independence(self) -> None:
        extractor, batch_rankings = self._first_run
        single_rankings = [
            extract_validated_rankings(extractor, [document], _PHRASE_COUNT)[0]
            for document in reversed(self._documents)
        ]
        if _get_phrase_sets(single_rankings[::-1]) != _get_phrase_sets(batch_rankings):
            raise LearnbenchError(
                "The phrases of a document depend on the other documents in the batch. Compute "
                "corpus statistics only in fit()."
            )

    def check_determinism(self) -> None:
        if _get_phrase_sets(self._run_extractor()[1]) != _get_phrase_sets(self._first_run[1]):
            raise LearnbenchError(
                "Two runs with the same seed returned different phrases. Seed every random "
                "generator with self.context.seed."
            )

    @cached_property
    def _first_run(self) -> tuple[Extractor[Any], list[Ranking]]:
        return self._run_extractor()

    def _run_extractor(self) -> tuple[Extractor[Any], list[Ranking]]:
        configure_runtime(seed=0, thread_count=1)
        extractor = self._model_class(self._model_class.create_config("cpu"), Context())
        extractor.fit(self._documents)
        return extractor, extract_validated_rankings(extractor, self._documents, _PHRASE_COUNT)


def _get_phrase_sets(rankings: list[Ranking]) -> list[set[str]]:
    return [{phrase for phrase, _ in ranking} for ranking in rankings]
