"""The summary of how a log was read."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class ImportReport:
    log_format: str
    columns: str
    counts: dict[str, int]
    correct_rate: float
    order: str
    unanswered: int  # rows or gradebook cells without an answer
    duplicates: int  # dropped duplicate rows
    merged: int  # rows merged into another row's attempt
    ties: int
    untagged_questions: int
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = {
            "format": self.log_format,
            "columns": self.columns,
            "counts": ", ".join(f"{count:,} {unit}" for unit, count in self.counts.items()),
            "correct": f"{self.correct_rate:.1%}",
            "order": self.order,
            "ties": f"{self.ties:,} attempts have the previous attempt's time, and keep file order",
            "duplicates": f"{self.duplicates:,} identical rows dropped",
            "merged": f"{self.merged:,} rows added a KC to an existing attempt",
            "unanswered": f"{self.unanswered:,} dropped",
            "untagged": f"{self.untagged_questions:,} questions have no KC",
        }
        return "\n".join(
            f"  {key:<12}{text}"
            for key, text in [*lines.items(), *(("note", note) for note in self.notes)]
        )
