"""Locate, download and verify the third-party files that `lock.toml` pins by checksum."""

import hashlib
import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from learnbench.benchmark.errors import DataError
from learnbench.benchmark.filesystem import get_cache_directory, write_atomically

if TYPE_CHECKING:
    from requests import Response

MIRROR_VARIABLE = "LEARNBENCH_DATA_MIRROR"
_DEFAULT_MAX_BYTES = 1 << 30  # for a lock entry without a size
_SIZE_TOLERANCE_BYTES = 1 << 20
_CHUNK_BYTES = 1 << 16
_TIMEOUT_SECONDS = (10, 60)  # connect, read


@dataclass(frozen=True, kw_only=True)
class LockedFile:
    name: str  # the path relative to a mirror, such as kt/assist2009/skill.json
    url: str
    sha256: str
    size: int | None = None
    alternative_sha256s: Sequence[str] = ()  # checksums of other archives of the same data
    page: str = ""  # the URL of a manual download page
    terms: str
    credit: str

    @property
    def cache_path(self) -> Path:
        return get_cache_directory() / "files" / self.name

    def find_local_copy(self) -> Path | None:
        """Return the file's path in the mirror, else in the cache, else None."""
        mirror = os.environ.get(MIRROR_VARIABLE)
        mirror_paths = [Path(mirror).expanduser() / self.name] if mirror else []
        return next((path for path in [*mirror_paths, self.cache_path] if path.is_file()), None)

    def fetch(self) -> Path:
        """Return the path of a verified local copy, downloading the file if none exists."""
        path = self.find_local_copy()
        if path is None:
            with write_atomically(self.cache_path) as temporary_path:
                self._download_file(temporary_path)
            return self.cache_path
        if mismatch := self._describe_checksum_mismatch(path):
            raise DataError(f"{path}: {mismatch}. Delete the file, or replace it with {self.url}.")
        return path

    def _describe_checksum_mismatch(self, path: Path) -> str | None:
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        if checksum in (self.sha256, *self.alternative_sha256s):
            return None
        return f"wrong checksum: expected SHA-256 {self.sha256}, got {checksum}"

    def _download_file(self, output_path: Path) -> None:
        from learnbench.benchmark.http_client import HttpClient, HttpError

        try:
            with HttpClient(timeout=_TIMEOUT_SECONDS) as client:
                client.send_request("GET", self.url, partial(self._save_response, output_path))
        except HttpError as error:
            raise self._make_download_error(str(error)) from None

    def _save_response(self, output_path: Path, response: "Response") -> None:
        """Stream the body of `response` to `output_path`, and verify its checksum."""
        from learnbench.benchmark.http_client import RetryableError

        max_bytes = (self.size or _DEFAULT_MAX_BYTES) + _SIZE_TOLERANCE_BYTES
        with output_path.open("wb") as file:
            for chunk in response.iter_content(_CHUNK_BYTES):
                file.write(chunk)
                if file.tell() > max_bytes:
                    break  # too large to match the checksum
        if not (mismatch := self._describe_checksum_mismatch(output_path)):
            return
        if "html" in response.headers.get("Content-Type", ""):
            raise self._make_download_error(
                "the server sent an HTML page, such as a login page, instead of the file"
            )
        if self.size and (byte_count := output_path.stat().st_size) < self.size:
            raise RetryableError(
                f"received only {byte_count:,} of {self.size:,} bytes ({mismatch})"
            )
        raise self._make_download_error(mismatch)

    def _make_download_error(self, cause: str) -> DataError:
        mirror = os.environ.get(MIRROR_VARIABLE)
        return DataError(
            f"Could not download {self.url}: {cause}. Nothing was cached. Try again, or save the "
            f"file as {self.cache_path}, or set {MIRROR_VARIABLE} to a directory that contains "
            + (f"{self.name} ({mirror} does not)." if mirror else f"{self.name}.")
            + (f" The file is also available, after a login, at {self.page}." if self.page else "")
        )


@cache
def load_locked_files() -> dict[str, LockedFile]:
    """Return every entry of the lock file, keyed by name."""
    lock = tomllib.loads(Path(__file__).with_name("lock.toml").read_text(encoding="utf-8"))
    return {
        entry["name"]: LockedFile(**entry, terms=source["terms"], credit=source["credit"])
        for source in lock["source"]
        for entry in source["file"]
    }
