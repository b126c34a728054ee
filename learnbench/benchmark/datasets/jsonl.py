"""The JSON Lines dataset format: a header with `format`, `digest` and `counts`, then the rows."""

import hashlib
import json
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.filesystem import check_format_version, write_atomically


@dataclass(frozen=True)
class JsonLinesFormat:
    name: str
    version: int

    def write(
        self,
        path: Path,
        header: Mapping[str, Any],
        rows: Iterable[Any],
        derived_rows: Iterable[Any] = (),
    ) -> None:
        """Write the file, with dataclasses as JSON objects. The digest excludes `derived_rows`."""
        encode = json.JSONEncoder(default=vars).encode
        row_lines = [*map(encode, rows)]
        digest = _compute_digest(row_lines)
        header_line = encode({"format": self.version, "digest": digest, **header})
        lines = chain([header_line], row_lines, map(encode, derived_rows))
        with (
            write_atomically(path) as temporary_path,
            temporary_path.open("w", encoding="utf-8") as file,
        ):
            file.writelines(f"{line}\n" for line in lines)

    def read_header(self, path: Path) -> dict[str, Any]:
        with closing(self.read_lines(path)) as lines:
            header = next(lines, {})
        if not isinstance(header, dict) or "format" not in header:
            raise make_corrupt_file_error(path)
        check_format_version(path, self.name, header["format"], self.version)
        return header

    def read_verified_rows(self, path: Path) -> list[dict[str, Any]]:
        """Return the rows of a file without derived rows, after checking the header's digest."""
        header, rows = self.read_header(path), [*self.read_lines(path)][1:]
        if _compute_digest(map(json.dumps, rows)) != header["digest"]:
            raise make_corrupt_file_error(path)
        return rows

    def read_lines(self, path: Path) -> Generator[dict[str, Any], None, None]:
        """Yield every parsed line, starting with the header."""
        with path.open(encoding="utf-8") as file:
            try:
                yield from map(json.loads, file)
            except ValueError:
                raise make_corrupt_file_error(path) from None


def _compute_digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def make_corrupt_file_error(path: Path) -> DataError:
    return DataError(f"{path} is damaged. Delete it, then fetch or import the dataset again.")
