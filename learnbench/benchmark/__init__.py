"""The harness: datasets, splits, scoring, records and statistics."""
