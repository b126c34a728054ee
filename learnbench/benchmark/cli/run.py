"""`learnbench run`, `table` and `study`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import learnbench
from learnbench.benchmark.cli.options import (
    Device,
    Folds,
    JobTimeout,
    OutputFormat,
    Profile,
    Published,
    RayAddress,
    ResultsDirectory,
    Settings,
    TaskName,
    ThreadCount,
    WorkerCount,
    parse_settings,
)
from learnbench.benchmark.errors import check_name
from learnbench.benchmark.job import Record


def register(app: typer.Typer) -> None:
    app.command("run")(run_benchmark)
    app.command("table")(print_tables)
    app.command("study")(run_study)


def run_benchmark(
    task: TaskName,
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help="A model name or a .py file. Default: all.")
    ] = None,
    dataset: Annotated[
        list[str] | None, Option(metavar="NAME", help="Default: the task's built-in dataset.")
    ] = None,
    fold: Folds = None,
    settings: Settings = None,
    profile: Profile = "cpu",
    tune: Annotated[
        int, Option(metavar="N", help="Tuning trials per model and fold, on validation data.")
    ] = 0,
    device: Device = "auto",
    workers: WorkerCount = None,
    threads: ThreadCount = None,
    timeout: JobTimeout = None,
    ray: RayAddress = None,
    results: ResultsDirectory = Path("results"),
    format: OutputFormat = "text",
) -> None:
    """Run the jobs that have no record yet, and print the table.

    --model, --dataset, --fold and --set can be repeated.
    """
    from learnbench.benchmark.reporting.formats import FORMATS

    check_name("format", format, FORMATS)
    with redirect_stdout(sys.stderr):  # keeps library output out of the table
        result = learnbench.run(
            task,
            models=model or (),
            datasets=dataset or (),
            folds=fold or (),
            settings=parse_settings(settings),
            profile=profile,
            tune=tune,
            device=device,
            workers=workers,
            threads=threads,
            timeout=timeout,
            ray=ray,
            results=results,
        )
    print(learnbench.render(result.tables, format))
    _exit_if_any_failed(result.records, results)


def _exit_if_any_failed(records: list[Record], results_directory: Path) -> None:
    if failures := [record for record in records if record.failed]:
        first_failure = failures[0]
        print(
            f"{len(failures)} of {len(records)} jobs failed or leaked labels. See their records in "
            f"{results_directory}. First failure: {first_failure.job}: {first_failure.cause}",
            file=sys.stderr,
        )
        raise typer.Exit(1)


def print_tables(
    task: TaskName,
    results: Annotated[
        Path | None, Option(metavar="DIR", help="The results directory. Default: results.")
    ] = None,
    published: Published = False,
    dataset: Annotated[list[str] | None, Option(metavar="NAME", help="Default: all.")] = None,
    format: OutputFormat = "text",
    metric: Annotated[str | None, Option(metavar="NAME", help="Rank by this metric.")] = None,
    test: Annotated[
        str | None, Option(metavar="NAME", help="Significance test for kt: corrected or paper.")
    ] = None,
) -> None:
    """Print the tables of a results directory, of the published records, or of both."""
    tables = learnbench.table(
        task, results=results, published=published, datasets=dataset or (), metric=metric, test=test
    )
    print(learnbench.render(tables, format))


def run_study(
    name: Annotated[
        str, Argument(metavar="NAME", help="ablation, embeddings, complexity or layers.")
    ],
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only for the complexity and layers studies.")
    ] = None,
    dataset: Annotated[
        list[str] | None, Option(metavar="NAME", help="Default: the study's datasets.")
    ] = None,
    fold: Folds = None,
    settings: Settings = None,
    profile: Profile = "cpu",
    device: Device = "auto",
    workers: WorkerCount = None,
    threads: ThreadCount = None,
    timeout: JobTimeout = None,
    ray: RayAddress = None,
    results: ResultsDirectory = Path("results"),
    published: Published = False,
    format: Annotated[str, Option(metavar="NAME", help="text, markdown, csv or json.")] = "text",
) -> None:
    """Run one of the papers' studies, print its tables, and save its tables and figures."""
    from learnbench.benchmark.reporting.reports import FORMATS

    check_name("format", format, FORMATS)
    with redirect_stdout(sys.stderr):
        report = learnbench.study(
            name,
            models=model or (),
            datasets=dataset or (),
            folds=fold or (),
            settings=parse_settings(settings),
            profile=profile,
            device=device,
            workers=workers,
            threads=threads,
            timeout=timeout,
            ray=ray,
            results=results,
            published=published,
        )
    print(report.render(format))
    print(f"Wrote the tables and figures in {report.output_directory}.", file=sys.stderr)
    _exit_if_any_failed(report.records, results)
