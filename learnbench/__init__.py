"""A benchmark suite for educational machine learning.

The names in `__all__` are imported on first access, so `import learnbench` is fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from learnbench.benchmark.errors import LearnbenchError

if TYPE_CHECKING:
    from learnbench.benchmark.catalog import fetch_dataset, list_datasets
    from learnbench.benchmark.execution.runner import run
    from learnbench.benchmark.keyphrase.sources import import_corpus
    from learnbench.benchmark.kt.importer.api import import_log
    from learnbench.benchmark.kt.importer.export import export_dataset
    from learnbench.benchmark.kt.mastery.checkpoint import load_model
    from learnbench.benchmark.kt.mastery.prediction import predict
    from learnbench.benchmark.kt.mastery.training import train
    from learnbench.benchmark.ranking import table
    from learnbench.benchmark.reporting.formats import render
    from learnbench.benchmark.studies import study
    from learnbench.benchmark.submissions.check import check_model
    from learnbench.benchmark.submissions.scaffold import new_model
    from learnbench.benchmark.submissions.verify import verify
    from learnbench.benchmark.weighting.sources import import_transcripts
    from learnbench.edukg.api import build_graph
    from learnbench.edukg.export import export_graph
    from learnbench.edukg.store import GraphStore
    from learnbench.keyphrase.inference.extraction import keyphrases

__all__ = [
    "GraphStore",
    "LearnbenchError",
    "build_graph",
    "check_model",
    "export_dataset",
    "export_graph",
    "fetch_dataset",
    "import_corpus",
    "import_log",
    "import_transcripts",
    "keyphrases",
    "list_datasets",
    "load_model",
    "new_model",
    "predict",
    "render",
    "run",
    "study",
    "table",
    "train",
    "verify",
]

_MODULE_BY_NAME = {
    "GraphStore": "edukg.store",
    "build_graph": "edukg.api",
    "check_model": "benchmark.submissions.check",
    "export_dataset": "benchmark.kt.importer.export",
    "export_graph": "edukg.export",
    "fetch_dataset": "benchmark.catalog",
    "import_corpus": "benchmark.keyphrase.sources",
    "import_log": "benchmark.kt.importer.api",
    "import_transcripts": "benchmark.weighting.sources",
    "keyphrases": "keyphrase.inference.extraction",
    "list_datasets": "benchmark.catalog",
    "load_model": "benchmark.kt.mastery.checkpoint",
    "new_model": "benchmark.submissions.scaffold",
    "predict": "benchmark.kt.mastery.prediction",
    "render": "benchmark.reporting.formats",
    "run": "benchmark.execution.runner",
    "study": "benchmark.studies",
    "table": "benchmark.ranking",
    "train": "benchmark.kt.mastery.training",
    "verify": "benchmark.submissions.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'learnbench' has no attribute {name!r}")
    return getattr(import_module(f"learnbench.{_MODULE_BY_NAME[name]}"), name)
