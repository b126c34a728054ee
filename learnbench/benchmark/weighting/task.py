"""The `Task` of concept weighting."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from learnbench.benchmark.job import Job, Outcome, Predictions
from learnbench.benchmark.model import Context, Model
from learnbench.benchmark.registry.discovery import ModelFile
from learnbench.benchmark.task import MEMORY_COSTS, RANKED_LIST_METRICS, Column, RankedListTask
from learnbench.benchmark.weighting.collection import Collection
from learnbench.benchmark.weighting.contract import Weighter
from learnbench.benchmark.weighting.protocol import (
    CUTOFFS,
    FOLD_COUNT,
    evaluate_weighter,
    require_weighter,
)
from learnbench.benchmark.weighting.sources import DATASET_STORE


class ConceptWeighting(RankedListTask):
    name = model_task_name = "weighting"
    title = "Concept weighting"
    model_base_class = Weighter
    model_package = "weighting"
    display_order = 3
    protocol = 1
    fold_count = FOLD_COUNT
    cutoffs = CUTOFFS
    dataset_store = DATASET_STORE
    default_dataset = "lectures"
    metrics = RANKED_LIST_METRICS
    costs: ClassVar[Sequence[Column]] = (
        Column("seconds", "Seconds a fold", ",.2f", higher_is_better=False, timed=True),
        *MEMORY_COSTS,
    )
    timing_note = (
        "A job of the idle pass computes all its embeddings. Other jobs share a cache, so only the "
        "first job that needs an embedding computes it."
    )

    def evaluate_job(
        self, job: Job, model_class: type[Model], config: Any, data_path: Path, context: Context
    ) -> tuple[Outcome, Predictions]:
        collection = Collection.load(data_path)
        DATASET_STORE.check_unchanged(data_path, job.dataset, job.dataset_hash)
        weighter = require_weighter(model_class)(config, context)
        return evaluate_weighter(weighter, collection, job.fold)

    def get_checks(self, model_file: ModelFile) -> Mapping[str, Callable[[], None]]:
        from learnbench.benchmark.weighting.checks import WeighterChecks

        return WeighterChecks(model_file).get_checks()
