"""The store of weighting datasets: the built-in and public sets, and CCI with transcripts."""

from functools import partial
from pathlib import Path

from learnbench.benchmark.catalog import check_dataset_name
from learnbench.benchmark.datasets.downloads import load_locked_files
from learnbench.benchmark.datasets.store import DatasetInfo, DatasetSource, DatasetStore
from learnbench.benchmark.weighting import readers
from learnbench.benchmark.weighting.collection import FILE_FORMAT
from learnbench.benchmark.weighting.transcripts import read_transcripts

FOLDOC_FILES = ["foldoc/foldoc.index", "foldoc/foldoc.dict.dz"]
_CCI_FILES = [
    "cci/8-8-18-CCI_concepts.csv",
    "cci/8-8-18-CCI_learning_resources.csv",
    "cci/8-8-18-CCI_learning_resources_annotations.csv",
    "cci/CCI_resource_concepts_final_experts_anno.json",
    *FOLDOC_FILES,
]

DATASET_STORE = DatasetStore(
    task="weighting",
    suffix=".jsonl",
    read_header=FILE_FORMAT.read_header,
    sources=[
        DatasetSource(
            name="lectures",
            read=readers.read_lectures,
            bundled_files=[Path(__file__).with_name("lectures.toml")],
            caveat="simulated data: model-written and model-labelled",
            credit="Written and labelled for learnbench by a language model.",
        ),
        DatasetSource(
            name="cci",
            read=readers.read_cci,
            files=_CCI_FILES,
            caveat=readers.ADAPTATION_CAVEAT,
            reported={"materials": 96},
        ),
        DatasetSource(
            name="wiki20",
            read=readers.read_wiki20,
            files=["wiki20/wiki20.tar.gz", *FOLDOC_FILES],
            caveat=readers.ADAPTATION_CAVEAT,
        ),
    ],
)


def fetch_files(names: list[str]) -> list[Path]:
    """Return the local paths of the locked files "weighting/NAME", downloading if necessary."""
    return [load_locked_files()[f"weighting/{name}"].fetch() for name in names]


def import_transcripts(
    folder: str | Path, name: str, *, replace: bool = False, encoding: str = "utf-8-sig"
) -> DatasetInfo:
    """Store CCI, with the user's copy of its unpublished transcripts, as a weighting dataset.

    Args:
        folder: a directory with one text file per lecture, at any depth. The file name is the
            lecture's `transcript_en` in CCI's table, or its `resource_id` plus ".txt".
        name: the dataset name, of lower-case letters, digits, hyphens and underscores.
        replace: whether to overwrite a different dataset named `name`.
        encoding: the text encoding of the files.
    """
    check_dataset_name(DATASET_STORE, name)
    load_transcripts = partial(read_transcripts, Path(folder).expanduser(), encoding)
    collection = readers.read_cci(fetch_files(_CCI_FILES), load_transcripts)
    DATASET_STORE.save_imported_dataset(name, collection, replace=replace)
    return DATASET_STORE.describe(name)
