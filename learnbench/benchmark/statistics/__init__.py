"""Significance tests, verdicts and top-k metrics."""
