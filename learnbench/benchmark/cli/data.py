"""`learnbench data list`, `fetch`, `import` and `export`."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

import learnbench
from learnbench.benchmark.cli.log_options import add_log_options
from learnbench.benchmark.errors import LearnbenchError

if TYPE_CHECKING:  # importing the dataset store would slow down `--help`
    from learnbench.benchmark.datasets.store import DatasetInfo

_CORPUS_SUFFIXES = (".jsonl", ".ndjson", ".json")


def register(app: Typer) -> None:
    group = Typer(no_args_is_help=True, help="List, fetch, import and export datasets.")
    group.command("list")(list_datasets)
    group.command("fetch")(fetch_dataset)
    group.command("import")(import_dataset)
    group.command("export")(export_dataset)
    app.add_typer(group, name="data")


def list_datasets() -> None:
    """Show each dataset's state, counts, terms and credit."""
    print("\n\n".join(map(_format_dataset_info, learnbench.list_datasets())))


def fetch_dataset(name: Annotated[str, Argument(metavar="NAME")]) -> None:
    """Download, verify and prepare a dataset."""
    print(_format_dataset_info(learnbench.fetch_dataset(name)))


@add_log_options
def import_dataset(
    path: Annotated[
        Path,
        Argument(metavar="FILE", help="A log, a .jsonl corpus, or a directory of transcripts."),
    ],
    name: Annotated[str, Option("--name", metavar="NAME", help="The name to pass to --dataset.")],
    replace: Annotated[
        bool, Option("--replace", help="Overwrite an existing dataset with this name.")
    ] = False,
    **log_options: Any,
) -> None:
    """Import your own data.

    For kt, a log or gradebook in CSV, TSV, Excel or Parquet. For keyphrase, texts with their
    keyphrases in JSON Lines. For weighting, a directory with the transcripts of CCI's lectures.
    """
    if not path.is_dir() and path.suffix.lower() not in _CORPUS_SUFFIXES:
        report = learnbench.import_log(path, name, replace=replace, **log_options)
        print(f"Imported {name}.\n{report}\nNext: learnbench run kt --dataset {name}")
        return
    if unsupported_options := sorted(log_options.keys() - {"encoding"}):
        option = unsupported_options[0].replace("_", "-")
        raise LearnbenchError(
            f"--{option} is for a log, but {path} is read as a text corpus. "
            f"Remove --{option}, or pass a CSV file."
        )
    import_texts = learnbench.import_transcripts if path.is_dir() else learnbench.import_corpus
    info = import_texts(path, name, replace=replace, **log_options)
    print(f"Imported {name}: {_format_counts(info.counts)}.")
    print(f"Next: learnbench run {info.task} --dataset {name}")


def export_dataset(
    name: Annotated[str, Argument(metavar="NAME", help="A built-in or imported KT dataset.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .csv or .parquet file.")],
    replace: Annotated[bool, Option("--replace", help="Overwrite --out if it exists.")] = False,
) -> None:
    """Write a KT dataset's attempts as the harness holds them."""
    print(f"Exported {name} to {learnbench.export_dataset(name, out, replace=replace)}.")


def _format_dataset_info(info: "DatasetInfo") -> str:
    fields = {
        "note": info.caveat,
        "measured": _format_counts(info.counts),
        "reported": _format_counts(info.reported),
        "terms": info.terms,
        "credit": info.credit,
    }
    lines = [
        textwrap.fill(text, 100, initial_indent=f"  {label:<10}", subsequent_indent=" " * 12)
        for label, text in fields.items()
        if text
    ]
    return "\n".join([f"{info.name} ({info.task}): {info.state}", *lines])


def _format_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {unit}" for unit, count in counts.items())
