"""Check that an attempt's answer cannot be read from the attempts before it."""

import numpy as np
import pandas as pd
from scipy.special import gammaln

from learnbench.benchmark.kt.importer.checks.context import CheckContext
from learnbench.benchmark.kt.importer.grouping import find_changes, get_group_ids
from learnbench.benchmark.kt.log import Bools, Floats, Ints

_MIN_LOG_ODDS = 5.0  # against chance, after correcting for the number of groups that are tested
_MAX_DISAGREEMENT_RATE = 0.02
_MIN_COPIED_SHARE = 0.04  # of all attempts
_MIN_EXCESS_AGREEMENT = 0.25
_REFERENCE_LAG = 4
_MIN_SORTED_SHARE = 0.8
_MIN_SORTED_LOG_ODDS = 12.0


def check_repeated_answers(context: CheckContext) -> None:
    """Reject a log in which many rows copy the previous answer, as with a row for each KC."""
    is_simultaneous, times = context.has_previous, context.encoded.times
    if times and times.is_datetime:  # different questions at different times are two attempts
        is_simultaneous = is_simultaneous & (np.diff(context.merged.attempts.time, prepend=0) <= 5)
    if {"duration", "sorted-answers"}.intersection(context.options.skip_check):
        is_simultaneous = np.zeros_like(is_simultaneous)  # the accepted order makes neighbors agree
    is_copy = _find_copied_answers(context, is_simultaneous)
    if is_copy.mean() < _MIN_COPIED_SHARE:
        is_copy = _find_excess_agreement(context) & is_simultaneous
    if is_copy.mean() < _MIN_COPIED_SHARE:
        return
    remedy = "Write one row per attempt with its KCs joined by |, or add a question column"
    if context.has_questions:
        remedy = "Write one row per attempt, or pass --question and --kcs with the right columns"
    copies = np.flatnonzero(is_copy)
    if context.encoded.is_general and context.has_questions:
        columns = [
            unused
            for unused in context.varying_columns
            if (unused.codes[copies] != unused.codes[copies - 1]).mean() > 0.9
        ]
        if columns and (context.item[copies] == context.item[copies - 1]).mean() > 0.5:
            unused = min(columns, key=lambda c: (c.column.is_numeric, len(c.column.values)))
            remedy = (
                f"If {unused.name!r} holds the KCs, pass --kcs {unused.name!r}. If the rows are "
                f"duplicates with the same time, pass --ignore {unused.name!r}"
            )
    context.raise_error(
        copies[0],
        "this row repeats the previous answer, and such rows agree far more often than retries "
        f"do. If they are one attempt with a row for each KC, they leak the answer. {remedy}. If "
        "they are separate attempts, pass --skip-check repeated-answers.",
    )


def _find_copied_answers(context: CheckContext, is_simultaneous: Bools) -> Bools:
    """Find the groups of adjacent attempts that always agree, when correct and when incorrect."""
    correct, item, kcs = context.correct, context.item, context.kcs
    is_same_item = ~find_changes(context.student, item)
    later = np.flatnonzero(is_same_item | is_simultaneous)
    is_copy = np.zeros(len(correct), dtype=bool)
    if not len(later):
        return is_copy
    earlier = later - 1
    # By chance, an answer recurs as often as the student gives that answer.
    rates = np.bincount(context.student, correct) / np.maximum(np.bincount(context.student), 1)
    student_rates = rates[context.student[later]]
    log_odds = -np.log(np.where(correct[earlier], student_rates, 1 - student_rates))
    outcomes = 2 * correct[earlier] + (correct[later] != correct[earlier])
    # The first repeat of an item is a copy if any is; a further repeat can be a retry.
    repeat_groups = is_same_item[later] * (1 + is_same_item[earlier])
    item_pairs = get_group_ids(item[earlier], item[later], repeat_groups)
    # If each KC of a question has an id of its own, those ids always occur together.
    item_counts = np.bincount(item)
    are_companions = (item_counts[item[earlier]] == item_counts[item[later]]) & (
        np.bincount(item_pairs)[item_pairs] > 1
    )
    kc_pairs = get_group_ids(kcs[earlier], kcs[later], repeat_groups, are_companions)
    for group_ids in (repeat_groups + 3 * is_simultaneous[later], item_pairs, kc_pairs):
        is_copy[later] |= _find_agreeing_groups(group_ids, outcomes, log_odds)[group_ids]
    return is_copy


def _find_agreeing_groups(group_ids: Ints, outcomes: Ints, log_odds: Floats) -> Bools:
    """`outcomes` is twice the earlier answer of each pair, plus 1 if the later answer differs."""
    total_log_odds = np.bincount(group_ids, log_odds)
    is_agreeing = total_log_odds > _MIN_LOG_ODDS + np.log(np.count_nonzero(np.bincount(group_ids)))
    for answer in (0, 1):
        agreements, disagreements = (
            np.bincount(group_ids[outcomes == 2 * answer + differs], minlength=len(is_agreeing))
            for differs in (0, 1)
        )
        is_agreeing &= (agreements > 0) & (disagreements <= _MAX_DISAGREEMENT_RATE * agreements)
    return is_agreeing


def _find_excess_agreement(context: CheckContext) -> Bools:
    """Compare agreement with the previous item's answer and with an answer a few items earlier.

    Ability changes slowly, so the rates are close, unless a share of the answers are copies. This
    finds copies that the names of the items do not set apart from other neighbors.
    """
    first_tries = np.flatnonzero(find_changes(context.student, context.item))
    student, correct = context.student[first_tries], context.correct[first_tries]
    is_copy = np.zeros(len(context.correct), dtype=bool)
    is_counted = student[_REFERENCE_LAG:] == student[:-_REFERENCE_LAG]
    near, far = (
        int((is_counted & (correct[_REFERENCE_LAG:] != correct[_REFERENCE_LAG - lag : -lag])).sum())
        for lag in (1, _REFERENCE_LAG)
    )
    if far - near > max(_MIN_EXCESS_AGREEMENT * far, 4 * np.sqrt(far)):
        is_copy[first_tries] = ~find_changes(student, correct)
    return is_copy


def check_sorted_answers(context: CheckContext) -> None:
    """Reject a log whose order follows the answers, where no precise time gives the order."""
    has_dates = bool(context.encoded.times and context.encoded.times.is_datetime)
    is_start = find_changes(context.student, context.time) if has_dates else ~context.has_previous
    tied = np.flatnonzero(~is_start | ~np.roll(is_start, -1))
    tie_ids = is_start.cumsum()[tied]
    block_keys: list[list[Ints]] = [[tie_ids]]
    if context.has_questions and len(context.encoded.kc_sets) > 1:  # sorted by KC, then by answer
        block_keys.append([tie_ids, context.kcs[tied]])
    # Retries end with a correct answer, so only the first try at each item counts.
    is_first_try = ~pd.Series(get_group_ids(tie_ids, context.item[tied])).duplicated().to_numpy()
    for keys in block_keys:
        block_ids = get_group_ids(*keys)[is_first_try]
        order = block_ids.argsort(stable=True)
        attempts, block_ids = tied[is_first_try][order], block_ids[order]
        if len(attempts) and _are_blocks_sorted(block_ids, context.correct[attempts]):
            scope = "attempts with the same date or time" if has_dates else "attempts"
            context.raise_error(
                attempts[0],
                f"the order of a student's {scope} follows the answers, as if the file had been "
                f"sorted by {context.schema.join_names('correct')}, and this leaks the answers. "
                "Export the log again in its original order, or pass --time with a column that "
                "gives the order. If the order is real, pass --skip-check sorted-answers.",
            )


def _are_blocks_sorted(block_ids: Ints, correct: Ints) -> bool:
    sizes, correct_counts = np.bincount(block_ids), np.bincount(block_ids, correct)
    # The log of the number of possible orders, which is 0 for a block of equal answers.
    log_odds = (
        gammaln(sizes + 1) - gammaln(correct_counts + 1) - gammaln(sizes - correct_counts + 1)
    )
    steps = np.diff(correct, prepend=0) * ~find_changes(block_ids)
    for direction in (-1, 1):
        is_sorted = np.bincount(block_ids, steps == direction) == 0
        # A block of two is sorted half of the time, so longer blocks have more weight.
        sorted_log_odds = log_odds[is_sorted].sum()
        min_share = _MIN_SORTED_SHARE if log_odds.max() > np.log(6) else 0.98
        if sorted_log_odds > max(min_share * log_odds.sum(), _MIN_SORTED_LOG_ODDS):
            return True
    return False
