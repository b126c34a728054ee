from pathlib import Path

import learnbench


def get_errors(checks):
    """Map the name of each failed check to its error message."""
    return {check.name: check.error_message for check in checks if not check.passed}


def run_first_fold(model, task="kt"):
    """Run fold 0 on the task's built-in dataset, and return the record's path."""
    learnbench.run(task, models=model, folds=0, quiet=True)
    return next(Path("results").rglob("fold0*.json"))
