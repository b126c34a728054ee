"""`python -m learnbench` is the `learnbench` command."""

from learnbench.benchmark.cli.app import main

if __name__ == "__main__":
    main()
