"""Limits on the size of a log."""

from learnbench.benchmark.errors import DataError

MAX_BYTES = 4 * 2**30  # of a file, or of a workbook once unpacked
MAX_CELLS = 500_000_000  # Eedi has 80 million
MAX_KCS_PER_QUESTION = 64


def check_size(source: object, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise DataError(
            f"{source} has {size:,} {unit}, and the limit is {limit:,}. Import fewer students."
        )
