"""Check a model file on small synthetic data, in a subprocess."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from learnbench.benchmark.errors import LearnbenchError, Skip, check_name
from learnbench.benchmark.execution.processes import SubprocessCall, WorkerDiedError
from learnbench.benchmark.execution.runtime import configure_runtime
from learnbench.benchmark.filesystem import require_file
from learnbench.benchmark.model import PROFILES, Model
from learnbench.benchmark.registry.discovery import ModelFile, list_installed_models, select_models
from learnbench.benchmark.registry.model_errors import format_model_error
from learnbench.benchmark.task import Task, load_all_tasks


@dataclass(frozen=True)
class CheckResult:
    name: str
    error_message: str = ""  # the cause and the remedy; empty if the check passed

    @property
    def passed(self) -> bool:
        return not self.error_message

    def __str__(self) -> str:
        if self.passed:
            return f"passed  {self.name}"
        return f"FAILED  {self.name}: {self.error_message}"


def check_model(file: str | Path) -> list[CheckResult]:
    """Run the checks of the task that the model in `file` implements.

    A failed "file" or "contract" check ends the list, since later checks would repeat its error.
    """
    if not str(file).endswith(".py"):
        raise LearnbenchError(f"{file} is not a .py file. Pass the path of the model file.")
    path = Path(file).expanduser().resolve()
    require_file(path, "model file")
    try:
        return SubprocessCall(_run_checks, path, use_forkserver=False).wait_for_result()
    except WorkerDiedError as error:
        return [CheckResult("process", str(error))]


def _run_checks(_report: Callable[[str], None], path: Path) -> list[CheckResult]:
    model_file = _find_model_file(path)
    task_checks: dict[str, Callable[[], None]] = {}

    def check_file() -> None:
        model_class = model_file.load()
        task = _find_task(model_class)
        select_models(task.name, [str(path)])  # raises if an installed model has the same name
        _check_declarations(model_class)
        task_checks.update(task.get_checks(model_file))

    results = [_run_check("file", check_file, model_file)]
    for name, check in task_checks.items():
        results.append(_run_check(name, check, model_file))
        if name == "contract" and not results[-1].passed:
            break
    return results


def _run_check(name: str, check: Callable[[], None], model_file: ModelFile) -> CheckResult:
    configure_runtime(seed=0, thread_count=1)
    try:
        check()
    except Skip as reason:
        return CheckResult(name, f"{model_file.name} cannot be checked here: {reason}.")
    except (Exception, SystemExit) as error:
        return CheckResult(name, format_model_error(error, model_file))
    return CheckResult(name)


def _find_model_file(path: Path) -> ModelFile:
    """Prefer the installed model at `path`, which is imported as part of its package."""
    for task in load_all_tasks():
        for model_file in list_installed_models(task.name).values():
            if model_file.path == path:
                return model_file
    return ModelFile(path)


def _find_task(model_class: type[Model]) -> Task:
    for task in load_all_tasks():
        if issubclass(model_class, task.model_base_class):
            return task
    base_names = ", ".join(task.model_base_class.__name__ for task in load_all_tasks())
    raise LearnbenchError(
        f"{model_class.__name__} implements no task. Derive it from one of {base_names}."
    )


def _check_declarations(model_class: type[Model]) -> None:
    if not model_class.__doc__:
        raise LearnbenchError(
            f"{model_class.__name__} has no docstring, which the model card displays. Add one "
            "with the citation and the departures from the paper."
        )
    for profile in model_class.profiles:
        check_name("profile", profile, PROFILES)
    for profile in PROFILES:
        settings = asdict(model_class.create_config(profile))
        for key, value in settings.items():
            if not isinstance(value, bool | int | float | str):
                raise LearnbenchError(
                    f"The setting {key} has type {type(value).__name__}. Use a bool, int, float "
                    "or str."
                )
    for key in model_class.get_search_space():
        check_name("setting in `space`", key, settings)
