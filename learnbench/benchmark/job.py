"""Jobs and their results. The field names of these dataclasses are the JSON keys of a record."""

import hashlib
import json
import math
from dataclasses import dataclass, field
from typing import Any, Literal

FORMAT_VERSION = 1  # of a stored record
VARIANT = "variant"  # the caveat of a model that is a fixed configuration of another model

Status = Literal["ok", "leaking", "failed", "skipped"]
MetricValues = dict[str, float | None]  # None means that the value is undefined
# Maps a column name to an array, or to (codes, identifiers) for a dictionary-encoded column.
Predictions = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Job:
    """One model with one config, evaluated on one fold of one dataset."""

    task: str
    protocol: int
    dataset: str
    dataset_hash: str
    dataset_caveat: str = ""
    dataset_ranked: bool = True
    model: str
    model_caveat: str = ""
    model_ranked: bool = True
    model_path: str | None = None  # None for an installed model
    source_hash: str  # the model's revision; see registry/revisions.py
    profile: str
    config: dict[str, Any]
    # The config fields that differ from the profile or, with tuning, that the user has fixed.
    settings: dict[str, Any]
    device: str
    fold: int  # also the random seed
    trials: int = 0  # the number of tuning trials in the fold; 0 disables tuning

    @property
    def version(self) -> str:
        """A hash that is equal for jobs that differ only in `fold`."""
        data_key = [self.task, self.protocol, self.dataset, self.dataset_hash]
        model_key: list[Any] = [
            self.model,
            self.source_hash,
            self.profile,
            self.config,
            self.device,
        ]
        if self.trials:
            model_key += [self.trials, *sorted(self.settings)]
        serialized = json.dumps([data_key, model_key], sort_keys=True)
        return hashlib.sha256(serialized.encode()).hexdigest()[:12]

    @property
    def label(self) -> str:
        """The model's display name, with its caveat and settings."""
        assignments = [f"{name}={value}" for name, value in self.settings.items()]
        qualifiers = ", ".join(filter(None, [self.model_caveat, *assignments]))
        return f"{self.model} ({qualifiers})" if qualifiers else self.model

    @property
    def is_simulated(self) -> bool:
        """Whether the dataset is simulated. Records store this only in `dataset_caveat`."""
        return self.dataset_caveat.startswith("simulated")

    @property
    def is_variant(self) -> bool:
        """Whether the model is a study's variant. Records store this only in `model_caveat`."""
        return self.model_caveat == VARIANT

    def __str__(self) -> str:
        description = f"{self.label} on {self.dataset}, fold {self.fold}"
        return f"{description}, tuned" if self.trials else description


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One config that tuning evaluated."""

    settings: dict[str, Any]  # overrides of the job's config
    merit: float | None  # the validation score, or None if the trial failed

    @property
    def validation_score(self) -> float:
        """Higher is better. A failed trial scores negative infinity."""
        return -math.inf if self.merit is None else self.merit


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """The status and measurements that a task returns for one job."""

    status: Status
    cause: str = ""  # the reason for a status other than "ok"
    traceback: str = ""
    metrics: MetricValues = field(default_factory=dict)
    costs: MetricValues = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    diagnostics: MetricValues = field(default_factory=dict)  # model-specific values
    curve: list[MetricValues] = field(default_factory=list)  # one entry per epoch
    calibration: list[MetricValues] = field(default_factory=list)  # one entry per bin
    paired: dict[str, list[float | None]] = field(default_factory=dict)  # inputs of paired tests
    series: dict[str, list[float]] = field(default_factory=dict)  # data for a study's plots
    trials: list[Trial] = field(default_factory=list)  # `metrics` are those of the best trial
    audit: str = ""
    notes: list[str] = field(default_factory=list)  # table footnotes about the model
    about: list[str] = field(default_factory=list)  # table footnotes about the dataset
    versions: dict[str, str] = field(default_factory=dict)  # of taggers and pretrained models


@dataclass(frozen=True, kw_only=True)
class Record(Outcome):
    """A job's outcome with its provenance, as stored in a results directory."""

    format: int = FORMAT_VERSION
    job: Job
    finished: str  # ISO 8601, UTC
    seconds: float
    commit: str | None
    libraries: dict[str, str]
    hardware: dict[str, str | int]

    @property
    def is_final(self) -> bool:
        """Whether rerunning the job would give the same result."""
        return self.status in ("ok", "leaking")

    @property
    def shared_gpu(self) -> bool:
        """Whether other jobs could use the job's GPU, which invalidates its timings."""
        return self.hardware.get("jobs_per_gpu", 1) != 1

    @property
    def failed(self) -> bool:
        return self.status in ("failed", "leaking")
