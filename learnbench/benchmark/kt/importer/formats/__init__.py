"""One reader per log format. `registry` lists the readers."""
