"""Argument and option types that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from learnbench.benchmark.errors import LearnbenchError

# Selecting and running jobs.
TaskName = Annotated[
    str, Argument(metavar="TASK", help="The benchmark: kt, keyphrase or weighting.")
]
Folds = Annotated[list[int] | None, Option(metavar="N", help="Fold index, 0 to 4. Default: all.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a config field in models that have KEY."),
]
Profile = Annotated[str, Option(metavar="NAME", help="cpu or paper.")]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu or cuda.")]
WorkerCount = Annotated[
    int | None, Option(metavar="N", help="Concurrent jobs. Default: as cores and memory allow.")
]
ThreadCount = Annotated[
    int | None, Option(metavar="N", help="Threads per job. Default: usually 1.")
]
JobTimeout = Annotated[
    float | None, Option(metavar="SECONDS", help="Kill a job after this time. Default: no limit.")
]
RayAddress = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run the jobs on this Ray cluster.")
]

# Records and output.
ResultsDirectory = Annotated[Path, Option(metavar="DIR", help="The results directory.")]
Published = Annotated[bool, Option("--published", help="Show the published records.")]
OutputFormat = Annotated[str, Option(metavar="NAME", help="text, markdown, csv, latex or json.")]

Encoding = Annotated[str, Option(metavar="NAME", help="The character encoding of a text file.")]


def parse_settings(assignments: list[str] | None) -> dict[str, str]:
    """Parse the KEY=VALUE arguments of `--set`."""
    settings: dict[str, str] = {}
    for assignment in assignments or ():
        key, separator, value = assignment.partition("=")
        if not separator:
            raise LearnbenchError(
                f"--set {assignment} has no value. Write KEY=VALUE, as in --set width=32."
            )
        key = key.strip()
        if key in settings:
            raise LearnbenchError(
                f"--set {key} is repeated, with the values {settings[key]} and {value}. "
                "Pass each key once, and use one command for each value."
            )
        settings[key] = value
    return settings
