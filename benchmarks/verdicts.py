"""`python -m benchmarks.verdicts` prints the verdicts' error rates and power on simulated models.

Each repetition draws a new dataset and new models whose true differences are known, and passes
their scores to the estimators and the verdict rule that the tables use.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from tabulate import tabulate

from learnbench.benchmark.kt.folds import FOLD_COUNT
from learnbench.benchmark.statistics.significance import Estimate
from learnbench.benchmark.statistics.top_k import estimate_from_counts
from learnbench.benchmark.statistics.verdicts import evaluate_estimates
from learnbench.benchmark.task import load_task

REPETITION_COUNT = 4_000
TABLE_MODEL_COUNT = 23  # as in the published KT tables
ATTEMPT_COUNT = 100_000
CUTOFF, BASE_F1 = 10, 0.3
VERDICTS = ("better", "equivalent", "inconclusive", "worse")

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Sample:
    """The models' measured scores, and a function that estimates one's minus another's."""

    scores: Floats
    estimate_difference: Callable[[int, int], Estimate]


@dataclass(frozen=True)
class Scenario:
    title: str
    margin: float
    draw_sample: Callable[[np.random.Generator, Floats], Sample]  # takes each model's true offset
    large_difference: float
    uses_holm_correction: bool = True


def draw_fold_scores(
    rng: np.random.Generator,
    offsets: Floats,
    *,
    std: float = 0.002,
    correlation: float = 0.2,
    noisy_std: float = 0.0,
    test_train_ratio: float = 1 / (FOLD_COUNT - 1),
) -> Sample:
    """Draw each model's AUC on each fold, relative to the fold's difficulty.

    Args:
        rng: the source of randomness.
        offsets: each model's true AUC.
        std: the standard deviation of two models' difference on one fold.
        correlation: between two folds' differences, which overlapping training sets cause.
        noisy_std: the standard deviation of further training noise in model 1.
        test_train_ratio: the variance correction of the test, or 0 for the paper's test.
    """
    shared_noise = rng.normal(size=(len(offsets), 1)) * np.sqrt(correlation)
    fold_noise = rng.normal(size=(len(offsets), FOLD_COUNT)) * np.sqrt(1 - correlation)
    scores = offsets[:, None] + (shared_noise + fold_noise) * std / np.sqrt(2)
    scores[1] += rng.normal(0, noisy_std, FOLD_COUNT)

    def estimate_difference(first: int, second: int) -> Estimate:
        differences = scores[first] - scores[second]
        return Estimate.from_samples(
            float(differences.mean()),
            differences,
            resolution=1 / ATTEMPT_COUNT,
            test_train_ratio=test_train_ratio,
        )

    return Sample(scores.mean(axis=1), estimate_difference)


def draw_document_counts(
    rng: np.random.Generator, offsets: Floats, *, document_count: int, agreement: float
) -> Sample:
    """Draw each model's hits on documents of varying difficulty, with `CUTOFF` gold phrases each.

    For each gold phrase, a model uses a random number that all models share with probability
    `agreement`, and an independent one otherwise. Its true F1 is the common F1 plus its offset.
    """
    shape = len(offsets), document_count, CUTOFF
    base_rates = 0.1 + 0.8 * expit(rng.normal(logit(BASE_F1), 0.7, (document_count, 1)))
    draws = np.where(rng.random(shape) < agreement, rng.random(shape[1:]), rng.random(shape))
    counts = np.full((*shape[:2], 3), float(CUTOFF))
    counts[..., 0] = (draws < base_rates + offsets[:, None, None]).sum(axis=-1)
    return Sample(
        counts[..., 0].mean(axis=1),
        lambda first, second: estimate_from_counts("f1", counts[first], counts[second]),
    )


def simulate_pair(
    scenario: Scenario, deficit: float, repetition_count: int = REPETITION_COUNT
) -> dict[str, float]:
    """Return the rate of each verdict on a model that is `deficit` below a fixed reference."""
    rng, verdict_counts = np.random.default_rng(0), Counter[str]()
    for _ in range(repetition_count):
        sample = scenario.draw_sample(rng, np.array([0, -deficit]))
        verdict_counts.update(_compute_verdicts(scenario, sample, 0).values())
    return {verdict: verdict_counts[verdict] / repetition_count for verdict in VERDICTS}


def simulate_table(
    scenario: Scenario, deficits: Floats, repetition_count: int = REPETITION_COUNT // 4
) -> NDArray[np.str_]:
    """Return the verdicts against the measured best model, with shape (repetitions, models)."""
    rng, tables = np.random.default_rng(0), []
    for _ in range(repetition_count):
        sample = scenario.draw_sample(rng, -deficits)
        verdicts = _compute_verdicts(scenario, sample, int(sample.scores.argmax()))
        tables.append([verdicts.get(index, "best") for index in range(len(deficits))])
    return np.array(tables)


def _compute_verdicts(scenario: Scenario, sample: Sample, reference_index: int) -> dict[int, str]:
    indices = [index for index in range(len(sample.scores)) if index != reference_index]
    differences = evaluate_estimates(
        [sample.estimate_difference(index, reference_index) for index in indices],
        margin=scenario.margin,
        uses_holm_correction=scenario.uses_holm_correction,
    )
    return {index: item.verdict for index, item in zip(indices, differences, strict=True)}


def build_scenarios() -> list[Scenario]:
    auc_margin, f1_margin = (load_task(name).metrics[0].margin for name in ("kt", "keyphrase"))

    def build_kt_scenario(title: str, **parameters: Any) -> Scenario:
        draw_sample = partial(draw_fold_scores, **parameters)
        is_corrected = "test_train_ratio" not in parameters
        return Scenario(title, auc_margin, draw_sample, 0.01, is_corrected)

    def build_list_scenario(title: str, document_count: int, agreement: float) -> Scenario:
        draw_sample = partial(
            draw_document_counts, document_count=document_count, agreement=agreement
        )
        return Scenario(title, f1_margin, draw_sample, 0.05)

    return [
        build_kt_scenario("KT, independent folds", correlation=0),
        build_kt_scenario("KT, overlapping folds"),
        build_kt_scenario("KT, strongly overlapping folds", correlation=0.5),
        build_kt_scenario("KT, stable models", std=0.0005),
        build_kt_scenario("KT, one noisy model", noisy_std=0.01),
        build_kt_scenario("KT, overlapping folds, `paper` test", test_train_ratio=0),
        build_list_scenario("20 documents", 20, 0.7),
        build_list_scenario("500 documents", 500, 0.7),
        build_list_scenario("500 documents, similar models", 500, 0.95),
    ]


def _summarize_pair(scenario: Scenario) -> dict[str, float]:
    equal_rates = simulate_pair(scenario, 0)
    return {
        "False positive": equal_rates["better"] + equal_rates["worse"],
        "False equivalence": simulate_pair(scenario, scenario.margin)["equivalent"],
        "Power: equivalent": equal_rates["equivalent"],
        "Power: worse": simulate_pair(scenario, scenario.large_difference)["worse"],
    }


def _summarize_table(scenario: Scenario) -> dict[str, float]:
    is_behind = (np.arange(TABLE_MODEL_COUNT) > 0).astype(float)
    equal, at_margin, far_behind = (
        simulate_table(scenario, deficit * is_behind)
        for deficit in (0, scenario.margin, scenario.large_difference)
    )
    return {
        "False positive, per row": float((equal == "worse").mean()),
        "False positive, any row": float((equal == "worse").any(axis=1).mean()),
        "False equivalence, per row": float((at_margin[:, 1:] == "equivalent").mean()),
        "Power: worse": float((far_behind[:, 1:] == "worse").mean()),
    }


def _print_rates(
    scenarios: Sequence[Scenario], summarize: Callable[[Scenario], dict[str, float]]
) -> None:
    rows = [{"Scenario": scenario.title, **summarize(scenario)} for scenario in scenarios]
    print(tabulate(rows, headers="keys", tablefmt="github", floatfmt=".1%"), end="\n\n", flush=True)


if __name__ == "__main__":
    _print_rates(build_scenarios(), _summarize_pair)
    _print_rates(build_scenarios(), _summarize_table)
