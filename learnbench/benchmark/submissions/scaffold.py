"""Write a new model file from a task's template."""

import keyword
import re
from inspect import getfile
from pathlib import Path

from learnbench.benchmark.errors import LearnbenchError, check_name
from learnbench.benchmark.registry.discovery import list_installed_models
from learnbench.benchmark.task import Task, load_all_tasks


def new_model(task: str, name: str) -> Path:
    """Write a minimal working model, and return its path.

    Inside a checkout the file goes in the task's model package, and otherwise in the working
    directory.

    Args:
        task: "kt", "keyphrase" or "weighting".
        name: lower-case words joined by hyphens, such as "my-model".
    """
    tasks = {installed_task.name: installed_task for installed_task in load_all_tasks()}
    check_name("task", task, tasks)
    if not re.fullmatch("[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or keyword.iskeyword(name):
        raise LearnbenchError(
            f"{name!r} is not a valid model name. Use lower-case words and hyphens, as in my-model."
        )
    if name in list_installed_models(task, include_variants=True):
        raise LearnbenchError(f"A {task} model named {name!r} is installed. Choose another name.")
    path = _find_output_directory(tasks[task]) / f"{name.replace('-', '_')}.py"
    if path.exists():
        raise LearnbenchError(f"{path} already exists. Choose another name, or delete the file.")
    template_path = Path(getfile(type(tasks[task]))).with_name("template.txt")
    class_name = name.title().replace("-", "")
    source = template_path.read_text(encoding="utf-8").replace("NAME", class_name)
    path.write_text(source, encoding="utf-8")
    return path


def _find_output_directory(task: Task) -> Path:
    for directory in [Path.cwd(), *Path.cwd().parents]:
        package_directory = directory / "learnbench" / task.model_package
        if package_directory.is_dir() and (directory / "tox.ini").exists():
            return package_directory
    return Path.cwd()
