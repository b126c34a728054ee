"""A helper module of the leaking models."""

import numpy as np

_cached_rates = {}


def compute_question_rates(log, question_count):
    correct_counts = np.bincount(log.question, log.correct, question_count)
    return (correct_counts + 1) / (np.bincount(log.question, minlength=question_count) + 2)


def get_cached_question_rates(log, question_count):
    if question_count not in _cached_rates:
        _cached_rates[question_count] = compute_question_rates(log, question_count)
    return _cached_rates[question_count]
