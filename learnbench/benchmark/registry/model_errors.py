"""Convert exceptions raised by model code to one-line error messages."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from learnbench.benchmark.errors import LearnbenchError, Skip
from learnbench.benchmark.registry.discovery import ModelFile


@contextmanager
def wrap_model_errors(model_file: ModelFile, action: str = "run") -> Iterator[None]:
    """Re-raise any exception in the block as a `LearnbenchError` that names the model.

    `action` completes the message of a `Skip`: "{model} cannot {action}: {reason}."
    """
    try:
        yield
    except Skip as reason:
        raise LearnbenchError(f"{model_file.name} cannot {action}: {reason}.") from None
    except LearnbenchError:
        raise
    except Exception as error:
        message = format_model_error(error, model_file)
        raise LearnbenchError(f"{model_file.name} failed: {message}") from error


def format_model_error(error: BaseException, model_file: ModelFile) -> str:
    """Format `error` on one line, prefixed by the innermost traceback line in `model_file`."""
    if isinstance(error, LearnbenchError):
        return str(error)
    first_line = str(error).strip().partition("\n")[0]
    message = f"{type(error).__name__}: {first_line}".rstrip(": ")
    if "MemoryError" in message or "can't allocate memory" in message:
        return f"Out of memory ({message}). Use fewer --workers, or a smaller model or batch."
    frames = traceback.extract_tb(error.__traceback__)
    line_numbers = [frame.lineno for frame in frames if Path(frame.filename) == model_file.path]
    return f"{model_file.path.name}:{line_numbers[-1]}: {message}" if line_numbers else message
