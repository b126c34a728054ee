"""Check that no unused column fits a role better than the column that its name selected."""

import numpy as np

from learnbench.benchmark.kt.importer.answers import Scores, parse_pass_mark, parse_scores
from learnbench.benchmark.kt.importer.checks.context import CheckContext, UnusedColumn
from learnbench.benchmark.kt.importer.grouping import count_pairs, get_group_ids, is_function_of
from learnbench.benchmark.kt.importer.schema import ROLE_ALIASES, normalize_column_name
from learnbench.benchmark.kt.log import Floats

_MAX_DISTINCT_SCORES = 12
_MIN_ATTEMPTS_PER_VALUE = 3


def check_correct_candidates(context: CheckContext) -> None:
    """Reject a detected answer column that may hold the responses, or the answer key."""
    if "correct" not in context.schema.detected_roles:
        return
    (name,) = context.schema.get_names("correct")
    for unused in context.unused_columns:
        if len(unused.column.values) <= _MAX_DISTINCT_SCORES:
            scores = parse_scores(unused.column, context.options)
            if _could_be_correctness(context, unused, scores, name):
                context.encoded.table.raise_header_error(
                    f"{name!r} and {unused.name!r} could each say whether an answer is correct, "
                    f"and they disagree. Pass --correct {name!r} or --correct {unused.name!r}."
                )


def _could_be_correctness(
    context: CheckContext, unused: UnusedColumn, scores: Scores, detected_name: str
) -> bool:
    points, correct, item = scores.points[context.row], context.correct, context.item
    if scores.is_invalid.any() or np.isnan(points).mean() > 0.5 or not np.nanmax(points) > 0:
        return False
    values = np.unique(points[~np.isnan(points)])
    is_scored = points > 0
    is_binary = len(values) <= 2 and values[0] in (0, 1)
    if not (is_binary or values[0] == 0) or (is_scored == correct).all():
        return False
    # Every student has the same "answer" to each question, so the detected column is the key.
    attempts_per_item = len(item) / len(np.unique(item))
    if attempts_per_item >= 8 and np.ptp(correct) and is_function_of(correct, item):
        return is_binary
    detected_key, key = map(normalize_column_name, (detected_name, unused.name))
    if "correct" in detected_key or is_function_of(unused.codes, context.student):
        return False
    if is_binary and key in {*ROLE_ALIASES["correct"], "points", "marks", "grade"}:
        return True
    if not np.ptp(correct) or not np.ptp(is_scored.astype(int)):
        return False
    # The columns agree on some questions and are opposite on the others, as a response and a score.
    agrees = is_scored == correct
    if attempts_per_item >= 8 and 0 < agrees.mean() < 1 and is_function_of(agrees, item):
        return True
    return is_binary and np.corrcoef(is_scored, correct)[0, 1] > max(0.5, 4 / np.sqrt(len(item)))


def check_max_score_candidates(context: CheckContext) -> None:
    """Reject one pass mark for all questions if an unused column gives unequal maxima."""
    pass_mark, table = context.options.pass_mark, context.encoded.table
    if pass_mark is None or "max_score" in context.schema.roles or parse_pass_mark(pass_mark)[1]:
        return
    column = table.columns[context.schema.roles["correct"][0]]
    points = column.numbers[column.codes[context.row]]
    for unused in context.varying_columns:
        if unused.column.is_numeric and is_function_of(unused.codes, context.item):
            maxima = unused.numbers
            is_reached = np.bincount(unused.codes, points == maxima)[unused.codes] > 0
            if (points <= maxima).all() and is_reached.mean() > 0.5:
                table.raise_header_error(
                    f"the unused column {unused.name!r} behaves like each question's maximum "
                    f"score, and the maxima differ. Pass --max-score {unused.name!r} with a share "
                    f"such as --pass-mark 60%, or --ignore {unused.name!r}."
                )


def check_question_candidates(context: CheckContext) -> None:
    """Reject a detected question column that is a position, or a group of finer questions."""
    if not context.has_questions or "question" not in context.schema.detected_roles:
        return
    column = context.encoded.table.columns[context.schema.roles["question"][-1]]
    is_position = column.is_numeric and _is_position(
        context, column.numbers[column.codes[context.row]]
    )
    for unused in context.varying_columns:
        value_count = len(unused.column.values)
        if not len(column.values) <= value_count <= len(context.item) / _MIN_ATTEMPTS_PER_VALUE:
            continue
        is_finer = is_function_of(context.item, unused.codes)
        if (
            (is_position or is_finer)
            and not context.is_item_attribute(unused)
            and _is_item_id(context, unused, is_finer)
        ):
            names = context.schema.join_names("question")
            cause = "counts a student's attempts" if is_position else "groups its values"
            context.encoded.table.raise_header_error(
                f"{unused.name!r} could be the question, since {names} only {cause}. Pass "
                f"--question {unused.name!r}, or --ignore {unused.name!r}."
            )


def _is_position(context: CheckContext, numbers: Floats) -> bool:
    is_next = (np.diff(numbers) == 1) | (numbers[1:] == np.nanmin(numbers))
    return bool(context.has_previous.any() and is_next[context.has_previous[1:]].mean() >= 0.9)


def _is_item_id(context: CheckContext, unused: UnusedColumn, is_finer: bool) -> bool:
    """Return whether the values recur across students as ids do, and are not measurements."""
    student_value_ids = get_group_ids(context.student, unused.codes)
    pair_count = int(student_value_ids.max()) + 1
    if pair_count < 2 * len(unused.column.values) or unused.times is not None:
        return False
    if context.determines_answer(unused):
        return False
    if unused.column.values.str.match(r"[^\d.,+-]").mean() > 0.5 or (
        unused.column.values.str.fullmatch(r"[\da-fA-F-]{16,}").all()
    ):
        return is_finer or pair_count > len(context.item) / 1.5
    if not unused.column.is_numeric or (context.get_steps(unused.numbers) > 0).mean() > 0.85:
        return False
    if is_finer:
        return normalize_column_name(unused.name) in ROLE_ALIASES["question"]
    if is_function_of(context.kcs, unused.codes) and not is_function_of(context.kcs, context.item):
        return True
    # A student seldom gets a question twice, whereas durations coincide by chance.
    tie_rate = 2 * count_pairs(unused.codes) / len(unused.codes) ** 2
    expected_tie_count = tie_rate * count_pairs(context.student)
    return expected_tie_count >= max(10, 10 * count_pairs(student_value_ids))
