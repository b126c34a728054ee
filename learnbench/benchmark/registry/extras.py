"""Check for optional dependencies."""

from importlib.util import find_spec

from learnbench.benchmark.errors import Skip


class MissingExtraError(Skip):
    """An optional dependency is not installed.

    A run that selects the model by name fails. A run of all models skips the model.
    """


def require_extra(module_name: str, *, extra: str) -> None:
    """Raise `MissingExtraError` unless `module_name` is installed. Does not import the module."""
    if find_spec(module_name) is None:
        raise MissingExtraError(
            f'it needs {module_name}. In the learnbench repository, run: pip install ".[{extra}]"'
        )
