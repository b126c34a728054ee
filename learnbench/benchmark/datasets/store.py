"""The datasets of one task: built-in datasets, prepared in the cache, and imported datasets."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from inspect import getfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

from filelock import FileLock

from learnbench.benchmark.datasets.downloads import LockedFile, load_locked_files
from learnbench.benchmark.errors import DataError, LearnbenchError
from learnbench.benchmark.filesystem import get_cache_directory, get_data_directory
from learnbench.benchmark.source_hash import compute_source_hash

_MAX_CONCURRENT_DOWNLOADS = 8


@dataclass(frozen=True, kw_only=True)
class DatasetInfo:
    """One entry of `learnbench data list`."""

    task: str
    name: str
    state: str
    caveat: str = ""
    terms: str = ""
    credit: str = ""
    counts: Mapping[str, int] = field(default_factory=dict)  # empty until the dataset is prepared
    reported: Mapping[str, int] = field(default_factory=dict)  # the counts in the paper


@dataclass(frozen=True, kw_only=True)
class PreparedDataset:
    name: str
    path: Path
    digest: str
    caveat: str
    ranked: bool


class Storable(Protocol):
    def save(self, path: Path) -> None: ...


@dataclass(frozen=True, kw_only=True)
class DatasetSource:
    """The definition of a built-in dataset."""

    name: str
    read: Callable[..., Storable]  # receives the paths of `files` and `bundled_files`, if any
    files: Sequence[str] = ()  # lock file names under the task; a trailing / selects a directory
    bundled_files: Sequence[Path] = ()  # files that ship with learnbench
    credit: str = ""  # used only if `files` is empty
    caveat: str = ""
    ranked: bool = True
    reported: Mapping[str, int] = field(default_factory=dict)  # the counts in the paper


@dataclass(frozen=True, kw_only=True)
class DatasetStore:
    task: str
    suffix: str  # the file extension of a stored dataset
    read_header: Callable[[Path], Mapping[str, Any]]  # `digest`, `counts` and an optional `caveat`
    sources: Sequence[DatasetSource]

    def list_names(self) -> list[str]:
        """Return the names of the built-in datasets, then of the imported datasets."""
        imported_paths = (get_data_directory() / self.task).glob(f"[!.]*{self.suffix}")
        imported_names = sorted(path.stem for path in imported_paths)
        return [*(source.name for source in self.sources), *imported_names]

    def get_path(self, name: str) -> Path:
        """Return the dataset's path. A built-in's path has a hash of its files and its reader."""
        if not (source := self.get_source(name)):
            return get_data_directory() / self.task / f"{name}{self.suffix}"
        key_parts = [
            compute_source_hash(Path(getfile(source.read))),
            *(file.sha256 for file in self._get_locked_files(source)),
            *(path.read_text(encoding="utf-8") for path in source.bundled_files),
        ]
        cache_key = hashlib.sha256(" ".join(key_parts).encode()).hexdigest()[:12]
        return get_cache_directory() / self.task / f"{name}-{cache_key}{self.suffix}"

    def get_digest(self, name: str) -> str | None:
        """Return the dataset's digest, or None if its file is missing or unreadable."""
        with suppress(DataError, OSError):
            return self.read_header(self.get_path(name))["digest"]
        return None

    def prepare(self, name: str) -> PreparedDataset:
        """Download and convert the dataset, unless a prepared copy exists."""
        path, caveat, ranked = self.get_path(name), "", True
        if source := self.get_source(name):
            caveat, ranked = source.caveat, source.ranked
            # Local source files are verified on every run. A prepared copy needs no download.
            files = [
                file
                for file in self._get_locked_files(source)
                if not path.exists() or file.find_local_copy()
            ]
            with ThreadPoolExecutor(_MAX_CONCURRENT_DOWNLOADS) as pool:
                input_paths = [*pool.map(LockedFile.fetch, files), *source.bundled_files]
            if not path.exists():
                (source.read(input_paths) if input_paths else source.read()).save(path)
        header = self.read_header(path)
        caveat = caveat or header.get("caveat", "")
        return PreparedDataset(
            name=name, path=path, digest=header["digest"], caveat=caveat, ranked=ranked
        )

    def describe(self, name: str) -> DatasetInfo:
        """Return the dataset's state and metadata, without downloading anything."""
        path, source = self.get_path(name), self.get_source(name)
        try:
            counts = {} if source and not path.exists() else self.read_header(path)["counts"]
        except DataError as error:
            return DatasetInfo(task=self.task, name=name, state=str(error))
        if not source:
            state = f"imported, in {path}"
            return DatasetInfo(task=self.task, name=name, state=state, counts=counts)
        files = self._get_locked_files(source)
        state = "not prepared yet, and needs no download"
        if missing_sizes := [file.size for file in files if not file.find_local_copy()]:
            megabytes = sum(filter(None, missing_sizes)) / 1e6
            state = f"not downloaded ({megabytes:.1f} MB)" if megabytes else "not downloaded"
        return DatasetInfo(
            task=self.task,
            name=name,
            state="ready" if path.exists() else state,
            caveat=source.caveat,
            terms=" ".join(dict.fromkeys(file.terms for file in files)) or "MIT, as learnbench.",
            credit=" ".join(dict.fromkeys(file.credit for file in files)) or source.credit,
            counts=counts,
            reported=source.reported,
        )

    def check_unchanged(self, path: Path, name: str, expected_digest: str) -> None:
        if self.read_header(path)["digest"] != expected_digest:
            raise LearnbenchError(f"{name} was replaced during the run. Run again.")

    def save_imported_dataset(self, name: str, dataset: Storable, *, replace: bool) -> None:
        """Store `dataset` atomically. Overwriting a different dataset requires `replace`."""
        path = self.get_path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=path.parent) as temporary_directory:
            dataset.save(temporary_path := Path(temporary_directory, path.name))
            with FileLock(path.parent / ".lock"):
                if (
                    path.exists()
                    and not replace
                    and self.read_header(path)["digest"]
                    != self.read_header(temporary_path)["digest"]
                ):
                    raise LearnbenchError(
                        f"A different dataset is already named {name!r}, in {path}. Choose "
                        "another --name, or pass --replace to overwrite it."
                    )
                temporary_path.replace(path)

    def get_source(self, name: str) -> DatasetSource | None:
        return next((source for source in self.sources if source.name == name), None)

    def _get_locked_files(self, source: DatasetSource) -> list[LockedFile]:
        files_by_name, files = load_locked_files(), []
        for pattern in (f"{self.task}/{name}" for name in source.files):
            if pattern.endswith("/"):
                files += [file for name, file in files_by_name.items() if name.startswith(pattern)]
            else:
                files.append(files_by_name[pattern])
        return files
