"""Read model configs for planning. The planner calls this in a subprocess."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from learnbench.benchmark.errors import LearnbenchError, check_name
from learnbench.benchmark.model import Model, SettingValue
from learnbench.benchmark.pretrained.loading import compute_directory_digests
from learnbench.benchmark.registry.discovery import ModelFile
from learnbench.benchmark.registry.extras import MissingExtraError


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """A model's config and labels. The fields keep their defaults if the import fails."""

    config: dict[str, Any] = field(default_factory=dict)
    changed_settings: dict[str, Any] = field(default_factory=dict)  # differ from the profile
    explicit_settings: dict[str, Any] = field(default_factory=dict)  # all that the user passed
    caveat: str = ""
    ranked: bool = True
    is_loaded: bool = False
    missing_extra: str = ""  # the message of a MissingExtraError


def inspect_models(
    model_files: Sequence[ModelFile],
    profile: str,
    settings: Mapping[str, SettingValue],
) -> list[ModelInfo]:
    """Return one `ModelInfo` per file.

    Each model receives only the `settings` that are fields of its config.
    """
    return [_inspect_model(model_file, profile, settings) for model_file in model_files]


def _inspect_model(
    model_file: ModelFile, profile: str, settings: Mapping[str, SettingValue]
) -> ModelInfo:
    try:
        model_class = model_file.load()
        defaults = asdict(model_class.create_config(profile))
    except MissingExtraError as error:
        return ModelInfo(missing_extra=str(error))
    except (Exception, SystemExit):
        return ModelInfo()  # the model's jobs will raise and record the same error
    model_settings = {name: value for name, value in settings.items() if name in defaults}
    config = build_config(model_class, model_file.name, profile, model_settings)
    values = asdict(config)
    changed_settings = {name: value for name, value in values.items() if value != defaults[name]}
    labels = [
        config_field.metadata.get("label")
        for config_field in fields(model_class.Config)
        if config_field.name not in changed_settings
    ]
    return ModelInfo(
        config=values | compute_directory_digests(config),
        changed_settings=changed_settings,
        explicit_settings={name: value for name, value in values.items() if name in model_settings},
        caveat=", ".join(filter(None, [*labels, model_class.caveat])),
        ranked=model_class.ranked,
        is_loaded=True,
    )


def build_config(
    model_class: type[Model], model_name: str, profile: str, settings: Mapping[str, SettingValue]
) -> Any:
    """Create a config from user input. Raise `LearnbenchError` for invalid `settings`."""
    for name in settings:
        check_name("setting", name, asdict(model_class.create_config(profile)))
    try:
        return model_class.create_config(profile, settings)
    except (LearnbenchError, ValueError) as error:
        raise LearnbenchError(f"Invalid setting for {model_name}: {error}") from None
