"""Cache and data directories, atomic writes, and validation of input files."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from learnbench.benchmark.errors import DataError


def get_cache_directory() -> Path:
    """Return the directory of reproducible files: downloads and prepared datasets."""
    return _get_home_subdirectory("cache") or platformdirs.user_cache_path("learnbench")


def get_data_directory() -> Path:
    """Return the directory of user data, such as imported datasets."""
    return _get_home_subdirectory("data") or platformdirs.user_data_path("learnbench")


def _get_home_subdirectory(name: str) -> Path | None:
    home = os.environ.get("LEARNBENCH_HOME")
    return Path(home).expanduser().absolute() / name if home else None


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block raises no exception."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield temporary_path
        with temporary_path.open("rb") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def require_file(path: Path, description: str = "file") -> None:
    """Raise `DataError` unless `path` is a regular file."""
    if not path.is_file():
        raise DataError(f"{path}: there is no such {description}. Check the path.")


def check_format_version(path: Path, format_name: str, version: int, max_version: int) -> None:
    """Raise `DataError` if `version`, which was read from `path`, exceeds `max_version`."""
    if version > max_version:
        raise DataError(
            f"{path} has {format_name} format {version}, and this release reads up to "
            f"{max_version}. Upgrade learnbench."
        )


def read_text(path: Path, encoding: str, max_bytes: int) -> str:
    """Read a user's text file or pipe. Raise `DataError` if it is too large or is not text."""
    if not (path.is_fifo() or path.is_char_device() or path.is_socket()):
        require_file(path)
    with path.open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise DataError(
            f"{path}: the file has over {max_bytes:,} bytes. Split it into smaller files."
        )
    if content.startswith(b"%PDF"):
        raise DataError(f"{path}: the file is a PDF. Rename it to end in .pdf, or export its text.")
    remedy = "Save it as UTF-8 text, or pass --encoding, such as cp1252 or utf-16."
    try:
        text = content.decode(encoding)
    except (UnicodeError, LookupError) as error:
        line_number = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        encoding_name = encoding.removesuffix("-sig")
        raise DataError(
            f"{path}:{line_number}: the file is not {encoding_name} text ({error}). {remedy}"
        ) from None
    if "\0" in text:
        raise DataError(f"{path}: the file contains NUL characters. {remedy}")
    return text
