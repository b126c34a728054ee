"""Performance benchmarks and maintenance scripts, which the installed package excludes."""
