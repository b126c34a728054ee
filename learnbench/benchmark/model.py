"""The base classes of all models, with their typed configs, profiles and search spaces."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, get_type_hints

from learnbench.benchmark.errors import LearnbenchError

PROFILES = ("cpu", "paper")
SettingValue = bool | int | float | str
PositiveInt = Annotated[int, "at least 1"]  # a config field that `NeuralConfig` validates
Profiles = Mapping[str, Mapping[str, SettingValue]]

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TYPE_DESCRIPTIONS = {bool: "true or false", int: "an integer", float: "a finite number"}


@dataclass(frozen=True)
class Between:
    """A numeric range for tuning. Values are integers if both `low` and `high` are integers."""

    low: float
    high: float
    log: bool = False  # sample on a logarithmic scale


# Maps a setting's name to a numeric range or to a tuple of choices.
SearchSpace = Mapping[str, Between | tuple[SettingValue, ...]]


@dataclass(frozen=True, kw_only=True)
class Context:
    """The seed, device and progress callback that a job passes to its model."""

    seed: int = 0
    device: str = "cpu"
    checkpoint_directory: Path | None = None  # persists while the job is unfinished
    report: Callable[[str], None] = lambda _: None  # displays a progress message


@dataclass(frozen=True, kw_only=True)
class NoConfig:
    """The config of a model without settings."""


class Model:
    """The base class of all models. Each task defines a subclass with the methods it calls."""

    Config: ClassVar[type[Any]] = NoConfig  # a frozen dataclass of bool, int, float and str
    profiles: ClassVar[Profiles] = {}  # overrides of Config's defaults, by profile name
    space: ClassVar[SearchSpace] = {}  # tunable settings, added to those of the base classes
    caveat: ClassVar[str] = ""  # a short label, displayed after the model's name
    ranked: ClassVar[bool] = True

    @classmethod
    def create_config(cls, profile: str, settings: Mapping[str, SettingValue] | None = None) -> Any:
        """Override Config's defaults with each base class's `profile`, then with `settings`."""
        values: dict[str, SettingValue] = {}
        for base_class in reversed(cls.__mro__):
            values |= vars(base_class).get("profiles", {}).get(profile, {})
        field_types = get_type_hints(cls.Config)
        for name, raw_value in (settings or {}).items():
            values[name] = _parse_setting(name, raw_value, field_types[name])
        return cls.Config(**values)

    @classmethod
    def get_search_space(cls) -> SearchSpace:
        """Merge the `space` of this class with those of its base classes."""
        spaces = (vars(base_class).get("space", {}) for base_class in reversed(cls.__mro__))
        return {name: domain for space in spaces for name, domain in space.items()}


class TextModel[ConfigT](Model):
    """The base class of keyphrase extractors and concept weighters."""

    def __init__(self, config: ConfigT, context: Context) -> None:
        self.config = config
        self.context = context
        self.versions: dict[str, str] = {}  # of loaded taggers and encoders, stored in the record
        self.notes: set[str] = set()  # displayed under the tables, e.g. that a text was truncated
        self.load()

    def load(self) -> None:
        """Load any pretrained model. The timings exclude this method."""


def check_setting(is_valid: bool, name: str, value: SettingValue, requirement: str) -> None:
    """Raise `ValueError` unless `is_valid`. Call this in a config's `__post_init__`."""
    if not is_valid:
        raise ValueError(f"{name} is {value}; it must be {requirement}.")


def _parse_setting(name: str, raw_value: SettingValue, field_type: type) -> SettingValue:
    if field_type is not str and field_type not in _TYPE_DESCRIPTIONS:
        raise LearnbenchError(f"{name} cannot be set: its type is not bool, int, float or str.")
    text = str(raw_value).strip()
    try:
        value: SettingValue = _BOOLEANS[text.lower()] if field_type is bool else field_type(text)
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(text)
    except (KeyError, ValueError):
        requirement = _TYPE_DESCRIPTIONS[field_type]
        raise LearnbenchError(f"{name} is {text!r}; it must be {requirement}.") from None
    return value
