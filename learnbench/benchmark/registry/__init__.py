"""Find, load, inspect and identify model files."""
