"""Read the tables in the zip archives of official dataset releases."""

import zipfile
from pathlib import Path
from typing import Any

from learnbench.benchmark.errors import DataError


def read_table(archive_path: Path, file_name: str, dtypes: dict[str, Any], **options: Any) -> Any:
    """Return the columns in `dtypes` of the member `file_name`, in any directory, as a DataFrame.

    `options` are passed to `pandas.read_csv`.
    """
    import pandas as pd

    try:
        with zipfile.ZipFile(archive_path) as archive:
            members = [path for path in archive.namelist() if path.rpartition("/")[2] == file_name]
            if not members:
                raise ValueError("the archive has no such member")
            with archive.open(members[0]) as file:
                return pd.read_csv(file, usecols=list(dtypes), dtype=dtypes, **options)
    except (zipfile.BadZipFile, ValueError) as error:
        raise DataError(
            f"{archive_path}: {file_name} does not match the official release ({error}). "
            "For another layout, extract the archive and run `learnbench data import`."
        ) from None


def parse_iso_timestamps(texts: Any) -> Any:
    """Convert ISO 8601 strings to Unix time in seconds. A string without a time zone is UTC."""
    import pandas as pd

    timestamps = pd.to_datetime(texts, format="ISO8601", utc=True)
    return (timestamps - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
