"""The `Task` of keyphrase extraction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from inspect import getfile
from pathlib import Path
from typing import Any, ClassVar

from learnbench.benchmark.datasets.store import PreparedDataset
from learnbench.benchmark.filesystem import get_cache_directory
from learnbench.benchmark.job import Job, Outcome, Predictions
from learnbench.benchmark.keyphrase.contract import Extractor
from learnbench.benchmark.keyphrase.corpus import Corpus
from learnbench.benchmark.keyphrase.documents import get_tagger_version, tag_texts
from learnbench.benchmark.keyphrase.protocol import CUTOFFS, evaluate_extractor, require_extractor
from learnbench.benchmark.keyphrase.sources import DATASET_STORE
from learnbench.benchmark.model import Context, Model
from learnbench.benchmark.registry.discovery import ModelFile
from learnbench.benchmark.source_hash import compute_source_hash
from learnbench.benchmark.task import (
    MEMORY_COSTS,
    RANKED_LIST_MARGIN,
    RANKED_LIST_METRICS,
    Column,
    RankedListTask,
)


class KeyphraseExtraction(RankedListTask):
    name = model_task_name = "keyphrase"
    title = "Keyphrase extraction"
    model_base_class = Extractor
    model_package = "keyphrase"
    display_order = 2
    protocol = 1
    fold_count = 1
    cutoffs = CUTOFFS
    dataset_store = DATASET_STORE
    default_dataset = "lessons"
    metrics = (
        *RANKED_LIST_METRICS,
        Column("distinct_f1", "De-duplicated F1", pooled=True, margin=RANKED_LIST_MARGIN),
    )
    costs: ClassVar[Sequence[Column]] = (
        Column("documents_per_s", "Documents/s", ",.1f", timed=True),
        *MEMORY_COSTS,
    )
    uses_idle_cores = True
    timing_note = "Documents/s excludes model loading, and tagging, which is cached for all models."

    def prepare_dataset(self, dataset_name: str) -> PreparedDataset:
        """Prepare and tag the corpus. The tagged corpus is cached for all extractors."""
        tagger_version = get_tagger_version()
        dataset = super().prepare_dataset(dataset_name)
        source_hash = compute_source_hash(Path(getfile(tag_texts)))
        file_name = f"tagged-{dataset.digest}-{tagger_version}-{source_hash}.jsonl"
        tagged_path = get_cache_directory() / "keyphrase" / file_name
        if not tagged_path.exists():
            entries = Corpus.load(dataset.path).entries
            documents = tag_texts([entry.text for entry in entries])
            Corpus(entries, documents, tagger_version).save(tagged_path)
        return replace(dataset, path=tagged_path)

    def evaluate_job(
        self, job: Job, model_class: type[Model], config: Any, data_path: Path, context: Context
    ) -> tuple[Outcome, Predictions]:
        extractor = require_extractor(model_class)(config, context)
        return evaluate_extractor(extractor, Corpus.load(data_path))

    def get_checks(self, model_file: ModelFile) -> Mapping[str, Callable[[], None]]:
        from learnbench.benchmark.keyphrase.checks import ExtractorChecks

        return ExtractorChecks(model_file).get_checks()
