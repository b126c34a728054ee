"""The store of keyphrase datasets: the built-in and public corpora, and imported corpora."""

from pathlib import Path

from learnbench.benchmark.catalog import check_dataset_name
from learnbench.benchmark.datasets.store import DatasetInfo, DatasetSource, DatasetStore
from learnbench.benchmark.keyphrase import readers
from learnbench.benchmark.keyphrase.corpus import FILE_FORMAT
from learnbench.benchmark.keyphrase.importer import read_corpus

_INSPEC_FILES = ["inspec/Hulth2003.tar.gz"]
_TRAINING_DATA_CAVEAT = "for development; fusion-rank was fitted on it"

DATASET_STORE = DatasetStore(
    task="keyphrase",
    suffix=".jsonl",
    read_header=FILE_FORMAT.read_header,
    sources=[
        DatasetSource(
            name="lessons",
            read=readers.read_lessons,
            bundled_files=[Path(__file__).with_name("lessons.jsonl")],
            caveat="simulated data: model-written and model-labelled",
            credit="Written and labelled for learnbench by a language model.",
        ),
        DatasetSource(
            name="inspec",
            read=readers.read_inspec_test,
            files=_INSPEC_FILES,
            reported={"documents": 500},
        ),
        DatasetSource(
            name="semeval2017",
            read=readers.read_liaad_corpus,
            files=["semeval2017/SemEval2017.zip"],
            reported={"documents": 493},
        ),
        DatasetSource(
            name="duc2001",
            read=readers.read_duc2001,
            files=["duc2001/"],
            reported={"documents": 308},
        ),
        DatasetSource(
            name="inspec-train",
            read=readers.read_inspec_training,
            files=_INSPEC_FILES,
            caveat=_TRAINING_DATA_CAVEAT,
        ),
        DatasetSource(
            name="inspec-validation",
            read=readers.read_inspec_validation,
            files=_INSPEC_FILES,
            caveat="for development",
        ),
        DatasetSource(
            name="kpcrowd",
            read=readers.read_liaad_corpus,
            files=["kpcrowd/500N-KPCrowd-v1.1.zip"],
            caveat=_TRAINING_DATA_CAVEAT,
        ),
    ],
)


def import_corpus(
    file: str | Path, name: str, *, replace: bool = False, encoding: str = "utf-8-sig"
) -> DatasetInfo:
    """Store a file of texts and gold phrases as a keyphrase dataset.

    Args:
        file: JSON Lines, or one JSON array, of objects such as
            {"text": "...", "keyphrases": ["..."]}. The keys "id" and "title" are optional.
        name: the dataset name, of lower-case letters, digits, hyphens and underscores.
        replace: whether to overwrite a different dataset named `name`.
        encoding: the text encoding of `file`.
    """
    check_dataset_name(DATASET_STORE, name)
    corpus = read_corpus(Path(file).expanduser(), encoding)
    DATASET_STORE.save_imported_dataset(name, corpus, replace=replace)
    return DATASET_STORE.describe(name)
