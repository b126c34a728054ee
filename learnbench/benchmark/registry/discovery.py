"""Find model files without importing them, and load a model class on demand."""

import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from learnbench.benchmark.errors import LearnbenchError, check_name
from learnbench.benchmark.filesystem import require_file
from learnbench.benchmark.model import Model

_MODEL_FILE_PATTERN = "[!_.]*.py"


@dataclass(frozen=True)
class ModelFile:
    """A Python file that defines one model. The file's stem gives the model's name."""

    path: Path
    package: str | None = None  # None for a file that the user specified by path

    @property
    def name(self) -> str:
        return self.path.stem.lower().replace("_", "-")

    def load(self) -> type[Model]:
        """Import the file and return its only `Model` subclass."""
        module = self._import_module()
        model_classes = {
            value
            for value in vars(module).values()
            if isinstance(value, type)
            and issubclass(value, Model)
            and value.__module__ == module.__name__
        }
        if len(model_classes) != 1:
            raise LearnbenchError(
                f"{self.path} defines {len(model_classes)} models; a model file must define "
                "exactly one. Move shared classes to a file whose name starts with an underscore."
            )
        return model_classes.pop()

    def _import_module(self) -> ModuleType:
        if self.package:
            return import_module(f"{self.package}.{self.path.stem}")
        spec = spec_from_file_location(f"learnbench_model_{self.name.replace('-', '_')}", self.path)
        assert spec is not None
        assert spec.loader is not None
        if str(self.path.parent) not in sys.path:
            sys.path.append(str(self.path.parent))  # the model may import sibling modules
        module = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


def get_package_directory(package: str) -> Path:
    spec = find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise LearnbenchError(
            f"An entry point names {package!r}, which is not an installed package. "
            "Reinstall or remove the distribution that declares the entry point."
        )
    return Path(next(iter(spec.submodule_search_locations))).resolve()


def list_installed_models(
    task_name: str, *, include_variants: bool = False
) -> dict[str, ModelFile]:
    """Map model names to files, for the packages in the group `learnbench.models.{task_name}`.

    Variants, the configurations that studies compare, are in a package's `variants` directory.
    """
    model_files: dict[str, ModelFile] = {}
    for entry in entry_points(group=f"learnbench.models.{task_name}"):
        directory = get_package_directory(entry.module)
        for path in directory.glob(_MODEL_FILE_PATTERN):
            _register_model_file(model_files, ModelFile(path, entry.module))
        if include_variants:
            for path in (directory / "variants").glob(_MODEL_FILE_PATTERN):
                _register_model_file(model_files, ModelFile(path, f"{entry.module}.variants"))
    return dict(sorted(model_files.items()))


def select_models(task_name: str, names_or_paths: list[str]) -> list[ModelFile]:
    """Resolve `names_or_paths`. An empty list selects all installed models except variants."""
    available = list_installed_models(task_name, include_variants=True)
    selected: dict[str, ModelFile] = {}
    for name_or_path in names_or_paths or list(list_installed_models(task_name)):
        if name_or_path.endswith(".py"):
            path = Path(name_or_path).expanduser()
            require_file(path, "model file")
            model_file = _register_model_file(available, ModelFile(path.resolve()))
        else:
            check_name("model", name_or_path, available)
            model_file = available[name_or_path]
        selected[model_file.name] = model_file
    return list(selected.values())


def _register_model_file(model_files: dict[str, ModelFile], model_file: ModelFile) -> ModelFile:
    """Add `model_file` to `model_files` and return the entry. Raise if the name is a duplicate."""
    registered = model_files.setdefault(model_file.name, model_file)
    if registered.path != model_file.path:
        raise LearnbenchError(
            f"{model_file.path} and {registered.path} are both named {model_file.name!r}. "
            "Rename the first file."
        )
    return registered


def require_subclass(model_class: type, base_class: type, description: str) -> Any:
    """Return `model_class` if it extends `base_class`. `description` is, e.g., "KT model"."""
    if not issubclass(model_class, base_class):
        raise LearnbenchError(
            f"{model_class.__name__} is not a {description}. "
            f"Derive it from {base_class.__module__}.{base_class.__name__}."
        )
    return model_class
