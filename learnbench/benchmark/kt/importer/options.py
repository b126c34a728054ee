"""Options that override or disambiguate what the importer infers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from learnbench.benchmark.errors import check_name

ROLES = ("student", "question", "kcs", "correct", "time", "max_score")
SKIPPABLE_CHECKS = ("duration", "question-kcs", "repeated-answers", "score-range", "sorted-answers")
_LIST_OPTIONS = (*ROLES, "ignore", "no_answer", "skip_check")


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """`from_mapping` also accepts a single value for each sequence."""

    # The columns of each role. Several columns are read as one value.
    student: Sequence[str] = ()
    question: Sequence[str] = ()
    kcs: Sequence[str] = ()
    correct: Sequence[str] = ()
    time: Sequence[str] = ()
    max_score: Sequence[str] = ()
    ignore: Sequence[str] = ()  # columns to treat as absent

    log_format: str | None = None  # by default, the format whose signature matches
    pass_mark: float | str | None = None  # the lowest correct score, or a share such as "60%"
    no_answer: Sequence[str] = ()  # values of the answer column that mark a row without an answer
    kc_table: Any = None  # a path, a DataFrame or a mapping with the KCs of each question
    kc_separator: str | None = None
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    time_marks: str | None = None  # "start" or "answer"; see `Dataset`
    keep_duplicates: bool = False  # identical rows with the same time are retries
    all_tries: bool = False  # keep the later tries of DataShop's transactions
    skip_check: Sequence[str] = ()  # names in SKIPPABLE_CHECKS
    sheet: str | None = None
    encoding: str = "utf-8-sig"

    # The options that come from a trained model. They apply only where they fit the log.
    inherited: frozenset[str] = frozenset()

    @classmethod
    def from_mapping(
        cls, options: Mapping[str, Any], stored_options: Mapping[str, Any] | None = None
    ) -> Self:
        """Use `stored_options` for each option that is missing from `options`, or None."""
        for name in options:
            check_name("option", name, OPTION_NAMES)
        explicit = {name: value for name, value in options.items() if value is not None}
        inherited = {
            name: value
            for name, value in (stored_options or {}).items()
            if name in OPTION_NAMES and name not in explicit
        }
        values = inherited | explicit
        for name in values.keys() & _LIST_OPTIONS:
            items = values[name] if isinstance(values[name], list | tuple | set) else [values[name]]
            values[name] = [str(item) for item in items if item != "" or name == "ignore"]
        return cls(**values, inherited=frozenset(inherited))

    def __post_init__(self) -> None:
        if self.date_order is not None:
            check_name("date order", self.date_order, ("dmy", "mdy", "ymd"))
        if self.time_marks is not None:
            check_name("time mark", self.time_marks, ("start", "answer"))
        for name in self.skip_check:
            check_name("check", name, SKIPPABLE_CHECKS)

    def is_explicit(self, name: str) -> bool:
        """Return whether the caller has set the option `name` for this log."""
        return bool(getattr(self, name)) and name not in self.inherited

    def to_mapping(self) -> dict[str, Any]:
        """Return the options that differ from their defaults, except `kc_table`."""
        defaults = ImportOptions()
        return {
            name: value
            for name in OPTION_NAMES
            if name != "kc_table"
            and (value := getattr(self, name)) not in (getattr(defaults, name), [])
        }


OPTION_NAMES = [field.name for field in fields(ImportOptions) if field.name != "inherited"]


def format_option(name: str, values: Sequence[object]) -> str:
    """Format the option `name` as command-line arguments, once for each of `values`."""
    flag = f"--{name.replace('_', '-')}"
    return " ".join(flag if value is True else f"{flag} {value!r}" for value in values)
