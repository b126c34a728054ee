"""`tox -e lock-revisions`: update the source digests in `revisions.json` after an edit.

Only new models and those named by --raise are trained, and their expected values are stored. The
expected values of an existing revision are never replaced.
"""

import argparse
import dataclasses
import json
import os
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from learnbench.benchmark.model import PROFILES
from learnbench.benchmark.records.published import load_published_records
from learnbench.benchmark.registry import revisions
from learnbench.benchmark.registry.discovery import list_installed_models
from learnbench.benchmark.source_hash import PACKAGE_DIRECTORY, hash_contents
from tests.regression import cases


def update_lock(raise_patterns, directory):
    lock, expected = revisions.load_revision_lock(), cases.load_expected()
    models, files, entries, raised_tasks = {}, {}, [], set()
    published_revisions = {
        (f"{task_name}/{record.job.model}", record.job.source_hash)
        for task_name in cases.TASK_NAMES
        for record in load_published_records(task_name)
    }
    for task_name, model_key, model_file in list_shipped_models():
        sources = revisions.read_model_sources(task_name, model_file)
        files |= {
            revisions.get_lock_key(path): revisions.compute_file_digest(source)
            for path, source in sources.items()
        }
        for profile in PROFILES:
            current = revisions.get_model_revision(task_name, model_file, profile)
            identifiers = lock.models.get(model_key, {}).get(profile, [])
            entry = expected.get((model_key, profile))
            is_submitted = (model_key, current) in published_revisions
            if not identifiers or (is_submitted and current not in identifiers):
                # A new or updated model keeps the hash under which its records were submitted.
                if identifiers:
                    raised_tasks.add(task_name)
                identifiers, entry = [current], None
            if entry is None or any(fnmatch(model_key, pattern) for pattern in raise_patterns):
                actual = cases.run_case(model_key, profile, directory)
                if entry and (differences := cases.find_differences(entry, actual)):
                    identifiers = [hash_contents([*sources.values(), identifiers[0].encode()])]
                    raised_tasks.add(task_name)
                    print(f"Raised {model_key} ({profile}): {differences[0]}")
                    entry = None
                entry = entry or {
                    "model": model_key,
                    "profile": profile,
                    "revision": identifiers[0],
                    **actual,
                }
            models.setdefault(model_key, {})[profile] = identifiers
            entries.append(entry)
    shared_revisions = {
        task: count + (task in raised_tasks) for task, count in lock.shared_revisions.items()
    }
    write_lock(
        revisions.RevisionLock(shared_revisions=shared_revisions, models=models, files=files)
    )
    lines = [json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries]
    cases.EXPECTED_PATH.write_text("".join(lines), encoding="utf-8")


def list_shipped_models():
    return [
        (task_name, f"{task_name}/{name}", model_file)
        for task_name in cases.TASK_NAMES
        for name, model_file in list_installed_models(task_name, include_variants=True).items()
        if model_file.path.is_relative_to(PACKAGE_DIRECTORY)
    ]


def write_lock(lock):
    """Write one entry per line, so that git merges changes to different entries."""
    sections = [
        f'  "{name}": {{\n'
        + ",\n".join(f'    "{key}": {json.dumps(value)}' for key, value in sorted(section.items()))
        + "\n  }"
        for name, section in dataclasses.asdict(lock).items()
    ]
    revisions.LOCK_PATH.write_text("{\n" + ",\n".join(sections) + "\n}\n", encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(prog="tox -e lock-revisions --", description=__doc__)
    parser.add_argument(
        "--raise",
        dest="patterns",
        action="append",
        default=[],
        metavar="TASK/MODEL",
        help="Raise the revision of each profile whose results changed. Takes globs, as in 'kt/*'.",
    )
    patterns = parser.parse_args().patterns
    for pattern in patterns:
        if not any(fnmatch(model_key, pattern) for _, model_key, _ in list_shipped_models()):
            parser.error(f"--raise {pattern} matches no model. Write it as in kt/dkt.")
    torch.set_num_threads(1)
    with TemporaryDirectory() as directory:
        os.environ["LEARNBENCH_HOME"] = directory
        update_lock(patterns, Path(directory))


if __name__ == "__main__":
    main()
