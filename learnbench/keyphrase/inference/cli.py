"""The `learnbench keyphrases` command."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import learnbench
from learnbench.benchmark.cli.options import Device, Encoding, Settings, parse_settings
from learnbench.benchmark.errors import check_name


def register(app: Typer) -> None:
    app.command("keyphrases")(print_keyphrases)


def print_keyphrases(
    file: Annotated[Path, Argument(metavar="FILE", help="An English text file or PDF.")],
    top: Annotated[int, Option(metavar="N", help="The maximum number of phrases.")] = 15,
    format: Annotated[str, Option(metavar="NAME", help="text or json.")] = "text",
    model: Annotated[
        str, Option(metavar="NAME", help="An extractor name or a .py file.")
    ] = "fusion-rank",
    settings: Settings = None,
    stop_word: Annotated[
        list[str] | None, Option(metavar="WORD", help="Exclude phrases with WORD. Repeatable.")
    ] = None,
    corpus: Annotated[
        str | None, Option(metavar="NAME", help="A dataset to learn word statistics from.")
    ] = None,
    device: Device = "auto",
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Print the keyphrases of a text or a PDF, by descending score."""
    check_name("format", format, ("text", "json"))
    with redirect_stdout(sys.stderr):
        keyphrases = learnbench.keyphrases(
            file,
            top=top,
            model=model,
            settings=parse_settings(settings),
            stop_words=stop_word or (),
            corpus=corpus,
            device=device,
            encoding=encoding,
        )
    if format == "json":
        print(json.dumps([vars(keyphrase) for keyphrase in keyphrases], indent=1))
    elif keyphrases:
        for keyphrase in keyphrases:
            print(f"{keyphrase.score:7.3f}  {keyphrase.phrase}")
    else:
        print(f"{model} extracted no keyphrases from {file}.", file=sys.stderr)
