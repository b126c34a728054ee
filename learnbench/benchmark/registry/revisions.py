"""Identify the behaviour of a model file. Records store the identifier as `job.source_hash`.

A shipped model has the revision that `revisions.json` declares, for as long as its source files
and those of its task's protocol match the digests in that file. Any other model (a user's file, a
plug-in, shipped code edited in a clone) has a hash of the source files that do not match.
"""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from learnbench.benchmark.registry.discovery import ModelFile
from learnbench.benchmark.source_hash import PACKAGE_DIRECTORY, hash_contents, read_import_closure

LOCK_PATH = Path(__file__).with_name("revisions.json")


@dataclass(frozen=True, kw_only=True)
class RevisionLock:
    """The content of `revisions.json`, which `tox -e lock-revisions` writes.

    Attributes:
        shared_revisions: by task, a counter that is raised with any revision of the task's
            models. It is part of the hash of every model that has no declared revision.
        models: by "task/model" and profile, the current revision, followed by earlier
            identifiers of the same behaviour.
        files: the SHA-256 digest of each source file, by its path inside the package.
    """

    shared_revisions: dict[str, int]
    models: dict[str, dict[str, list[str]]]
    files: dict[str, str]


@cache
def load_revision_lock() -> RevisionLock:
    return RevisionLock(**json.loads(LOCK_PATH.read_bytes()))


def get_model_revision(task_name: str, model_file: ModelFile, profile: str) -> str:
    """Return the identifier that a new job of `model_file` records."""
    return list_valid_revisions(task_name, model_file, profile)[0]


def list_valid_revisions(task_name: str, model_file: ModelFile, profile: str) -> list[str]:
    """List the identifiers whose records are not stale, the current one first."""
    lock = load_revision_lock()
    unlocked_sources = [
        source
        for path, source in read_model_sources(task_name, model_file).items()
        if lock.files.get(get_lock_key(path)) != compute_file_digest(source)
    ]
    declared = lock.models.get(f"{task_name}/{model_file.name}", {}).get(profile)
    if declared and not unlocked_sources:
        return declared
    shared_revision = f"{task_name} {lock.shared_revisions.get(task_name, 0)}".encode()
    return [hash_contents([*unlocked_sources, shared_revision])]


def read_model_sources(task_name: str, model_file: ModelFile) -> dict[Path, bytes]:
    """Read the import closure of `model_file` and of the protocol that scores it."""
    protocol_paths = PACKAGE_DIRECTORY.glob(f"benchmark/{task_name}/protocol.py")
    return read_import_closure(model_file.path, *protocol_paths)


def get_lock_key(path: Path) -> str:
    """Return `path` relative to the package, or "" for a file outside it."""
    is_shipped = path.is_relative_to(PACKAGE_DIRECTORY)
    return path.relative_to(PACKAGE_DIRECTORY).as_posix() if is_shipped else ""


def compute_file_digest(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()
