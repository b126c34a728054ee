"""Scaffold a model, check it against its contract, and reproduce its records."""
