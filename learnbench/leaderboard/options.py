"""The app's arguments. Without arguments, the app is read-only and shows the published records."""

from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True, kw_only=True)
class Options:
    results_directory: Path | None  # holds the local records
    store_path: Path | None  # the concept graph database
    is_writable: bool  # whether visitors may upload slides and mark concepts

    @classmethod
    def parse_arguments(cls, arguments: Sequence[str]) -> Self:
        parser = ArgumentParser()
        parser.add_argument("--results", dest="results_directory", type=Path)
        parser.add_argument("--store", dest="store_path", type=Path)
        parser.add_argument("--writable", dest="is_writable", action="store_true")
        return cls(**vars(parser.parse_args(arguments)))
