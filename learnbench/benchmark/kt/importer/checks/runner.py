"""Run the checks that apply to a log."""

from learnbench.benchmark.kt.importer.checks.answer_order import (
    check_repeated_answers,
    check_sorted_answers,
)
from learnbench.benchmark.kt.importer.checks.candidates import (
    check_correct_candidates,
    check_max_score_candidates,
    check_question_candidates,
)
from learnbench.benchmark.kt.importer.checks.context import CheckContext
from learnbench.benchmark.kt.importer.checks.identifiers import check_question_kcs, check_splits
from learnbench.benchmark.kt.importer.checks.times import check_duration, check_unused_times


def run_checks(context: CheckContext) -> None:
    """Raise `DataError` with the first cause found. Causes precede the checks of their effects."""
    encoded, skipped = context.encoded, context.options.skip_check
    if encoded.schema.gradebook:  # each cell is an attempt, in column order
        return
    if encoded.is_general:
        check_correct_candidates(context)
        check_max_score_candidates(context)
        if "duration" not in skipped:
            check_duration(context)
        check_unused_times(context)
        check_question_candidates(context)
        if "question-kcs" not in skipped:
            check_question_kcs(context)
        if "sorted-answers" not in skipped:
            check_sorted_answers(context)
    if "repeated-answers" not in skipped:
        check_repeated_answers(context)
    if encoded.is_general:
        check_splits(context)
