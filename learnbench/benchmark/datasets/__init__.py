"""Dataset storage and downloads, for every task."""
