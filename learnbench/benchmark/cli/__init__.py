"""The `learnbench` command line."""
