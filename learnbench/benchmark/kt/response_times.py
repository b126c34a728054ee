"""Hide each attempt's response time from a model, in logs whose timestamps mark the answers."""

from dataclasses import replace
from typing import Literal

import numpy as np

from learnbench.benchmark.kt.log import Log

TimeMarks = Literal["start", "answer"]
GAP_RESOLUTION_SECONDS = 3600


def hide_response_times(log: Log, time_marks: TimeMarks | None) -> Log:
    """Return `log` with the timestamps that a model may read. None is equivalent to "answer".

    The gap between two answers includes the response time of the second answer. Each time therefore
    becomes the time of the previous answer plus the gap, rounded down to `GAP_RESOLUTION_SECONDS`.
    A student's first time is rounded down itself. A response time is then visible only in the time
    of the next attempt, which the audit forbids a prediction to depend on.
    """
    if log.time is None or time_marks == "start":
        return log
    is_first = log.step == 0
    previous_time = np.where(is_first, 0, np.roll(log.time, 1))
    gap = log.time - previous_time
    gap = np.where(is_first, gap, gap.clip(min=0))
    return replace(log, time=previous_time + (gap - gap % GAP_RESOLUTION_SECONDS))
