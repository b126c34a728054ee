"""Knowledge-tracing models, one per file. Modules whose names start with `_` are helpers."""
