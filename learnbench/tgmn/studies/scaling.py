"""The task for Table IV of the TGMN paper: a model's costs as one input dimension grows."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from learnbench.benchmark.datasets.store import DatasetInfo, PreparedDataset
from learnbench.benchmark.errors import Skip
from learnbench.benchmark.filesystem import get_cache_directory, write_atomically
from learnbench.benchmark.job import Job, MetricValues, Outcome, Predictions
from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.log import Course, Generator, Log
from learnbench.benchmark.kt.requirements import restrict_course
from learnbench.benchmark.kt.task import KnowledgeTracing
from learnbench.benchmark.model import Context, Model
from learnbench.benchmark.registry.discovery import require_subclass
from learnbench.benchmark.task import Column

STUDENT_COUNT = 8
DEFAULT_SIZES = {"length": 50, "kcs": 50, "questions": 2000}
SIZES = {
    "length": (50, 100, 200, 400),
    "kcs": (25, 100, 400, 800),
    "questions": (2000, 8000, 32_000, 128_000),
}
COSTS = ("parameters", "flops", "seconds", "bytes")
FITTED_SIZE_COUNT = 3  # exponents are fitted on the largest sizes, where fixed costs matter least
_TIMING_BUDGET_SECONDS = 0.3
_MIN_TIMING_RUNS, _MAX_TIMING_RUNS = 2, 20


class Scaling(KnowledgeTracing):
    """A dataset name is the dimension that varies. A record's curve has one point per size."""

    name = "kt-scaling"
    title = "How KT models scale"
    fold_count = 1
    default_dataset = "length"
    metrics = tuple(
        Column(cost, f"Exponent of {cost}", ".2f", higher_is_better=False)
        for cost in ("seconds", "flops", "bytes", "parameters")
    )
    costs = ()

    def list_dataset_names(self) -> list[str]:
        return list(SIZES)

    def describe_dataset(self, dataset_name: str) -> DatasetInfo:
        return DatasetInfo(task=self.name, name=dataset_name, state="built in")

    def get_dataset_digest(self, dataset_name: str) -> str:
        return hashlib.sha256(_serialize_sizes(dataset_name)).hexdigest()[:16]

    def prepare_dataset(self, dataset_name: str) -> PreparedDataset:
        digest = self.get_dataset_digest(dataset_name)
        path = get_cache_directory() / self.name / f"{digest}.json"
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(_serialize_sizes(dataset_name))
        return PreparedDataset(
            name=dataset_name, path=path, digest=digest, caveat="simulated", ranked=False
        )

    def evaluate_job(
        self, job: Job, model_class: type[Model], config: Any, data_path: Path, context: Context
    ) -> tuple[Outcome, Predictions]:
        kt_class: type[KTModel[Any]] = require_subclass(model_class, KTModel, "KT model")
        if "text" in kt_class.needs:
            raise Skip("the model needs question text, which the simulated courses lack")
        curve = []
        for sizes in json.loads(data_path.read_bytes()):
            if sizes["kcs"] <= (kt_class.max_kcs or math.inf):
                context.report(f"{job.dataset} {sizes[job.dataset]}")
                costs = measure_costs(kt_class, config, context, sizes)
                curve.append({"size": sizes[job.dataset]} | costs)
        varied_sizes = [point["size"] for point in curve]
        metrics = {
            cost: fit_exponent(varied_sizes, [point[cost] for point in curve]) for cost in COSTS
        }
        return Outcome(status="ok", metrics=metrics, curve=curve), {}


def _serialize_sizes(dimension: str) -> bytes:
    """Return a JSON list with the sizes of every measurement. Its hash is the dataset digest."""
    return json.dumps(
        [DEFAULT_SIZES | {"students": STUDENT_COUNT, dimension: size} for size in SIZES[dimension]]
    ).encode()


def fit_exponent(sizes: Sequence[float | None], costs: Sequence[float | None]) -> float | None:
    """Return the log-log slope of `costs` against the last FITTED_SIZE_COUNT `sizes`."""
    if len(sizes) < 2 or not all(costs):
        return None
    log_sizes, log_costs = np.log(np.array([sizes, costs], dtype=float)[:, -FITTED_SIZE_COUNT:])
    return round(float(np.polyfit(log_sizes, log_costs, 1)[0]), 3) + 0.0  # -0.0 becomes 0.0


def measure_costs(
    model_class: type[KTModel[Any]], config: Any, context: Context, sizes: Mapping[str, int]
) -> MetricValues:
    """Measure FLOPs and seconds per history, parameters, and the peak bytes for all histories.

    `sizes` has the keys "students", "length", "kcs" and "questions".
    """
    from learnbench.benchmark.kt.epoch_runner import EpochRunner
    from learnbench.benchmark.kt.neural import NeuralModel, WindowedConfig
    from learnbench.tgmn.studies import profiling

    course, log = _generate_random_log(
        sizes["students"], sizes["length"], sizes["kcs"], sizes["questions"]
    )
    course = restrict_course(model_class, course, questions_as_kcs=False)
    if isinstance(config, WindowedConfig):  # in the paper, S is the window length
        config = replace(config, window=sizes["length"])
    model = model_class(config, course, context)
    train_model: Callable[[], Any]
    if isinstance(model, NeuralModel):
        model.build()
        model.prepare(log)
        model.to(context.device)
        batch_size = log.n_students * (model.make_sampler().window or sizes["length"])
        train_model = EpochRunner(model, log, batch_size).run_epoch
        state_bytes = sum(array.nbytes for array in model.state().values())
        # The first epoch also allocates Adam's state.
        peak_bytes = state_bytes + profiling.measure_peak_tensor_bytes(train_model)
    else:
        train_model = partial(model.fit, log, log)
        train_model()  # a warm-up, so that lazy imports are not measured
        peak_bytes = profiling.measure_peak_python_bytes(train_model)
    seconds, parameter_count = _measure_min_seconds(train_model), model.count_parameters()
    non_torch_flops = model.count_flops_outside_torch(log)  # per attempt
    if isinstance(model, NeuralModel):
        model.requires_grad_(False)
    flops = profiling.count_flops(lambda: model.predict(log)) + (non_torch_flops or 0) * len(log)
    return {
        "parameters": None if parameter_count is None else int(parameter_count),
        "flops": None if non_torch_flops is None else float(flops) / log.n_students,
        "seconds": float(f"{seconds / log.n_students:.4g}"),
        "bytes": peak_bytes,
    }


def _measure_min_seconds(function: Callable[[], Any]) -> float:
    durations: list[float] = []
    while len(durations) < _MIN_TIMING_RUNS or (
        sum(durations) < _TIMING_BUDGET_SECONDS and len(durations) < _MAX_TIMING_RUNS
    ):
        start_time = perf_counter()
        function()
        durations.append(perf_counter() - start_time)
    return min(durations)


def _generate_random_log(
    student_count: int, history_length: int, kc_count: int, question_count: int
) -> tuple[Course, Log]:
    """Return a course with one KC per question, and a log of uniformly random attempts."""
    rng, attempt_count = np.random.default_rng(0), student_count * history_length
    generator = Generator(
        topic=np.zeros(question_count, dtype=int),
        difficulty=np.zeros(question_count),
        ability_sd=0.0,
        gain=0.0,
        retention=1.0,
        guess=0.0,
        slip=0.0,
    )
    course = Course(
        question_set=np.arange(question_count) % kc_count,
        set_kcs=np.arange(kc_count)[:, None],
        n_kcs=kc_count,
        generator=generator,
    )
    log = Log(
        offsets=history_length * np.arange(student_count + 1),
        question=rng.integers(question_count, size=attempt_count),
        correct=rng.integers(2, size=attempt_count, dtype=np.int8),
        time=60.0 * np.arange(attempt_count),
    )
    return course, log
