"""Keyphrase extractors, one per module."""
