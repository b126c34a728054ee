"""User-facing errors. The command line prints their messages without a traceback."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class LearnbenchError(Exception):
    """An error whose message states the cause and the remedy."""


class DataError(LearnbenchError):
    """A data file is missing, modified or invalid."""


class Skip(LearnbenchError):
    """Raised by a model that cannot run a job. The job is recorded as skipped, with the message."""


def check_name(category: str, name: str, valid_names: Collection[str]) -> None:
    """Raise `LearnbenchError` unless `name` is in `valid_names`. `category` is, e.g., "model"."""
    if name in valid_names:
        return
    sentences = [
        f"Unknown {category} {name!r}.",
        suggest_name(name.lower(), valid_names),
        f"Choose from: {', '.join(sorted(valid_names))}." if valid_names else "None is available.",
    ]
    raise LearnbenchError(" ".join(filter(None, sentences)))


def check_count(name: str, count: int | None) -> None:
    """Raise `LearnbenchError` unless `count`, the argument `name`, is None or at least 1."""
    if count is not None and count < 1:
        raise LearnbenchError(f"{name} is {count}; it must be at least 1.")


def suggest_name(name: str, candidates: Iterable[str]) -> str:
    """Return "Did you mean 'x'?" for the closest match to `name`, or "" if none is similar."""
    matches = get_close_matches(name, list(candidates), n=1)
    return f"Did you mean {matches[0]!r}?" if matches else ""
