"""The result table and its rows, which the command line and the leaderboard both display."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

from learnbench.benchmark.job import Job, Record
from learnbench.benchmark.records.paper_results import ScoresByModel, get_reported_scores
from learnbench.benchmark.statistics import top_k
from learnbench.benchmark.statistics.significance import Estimate
from learnbench.benchmark.statistics.verdicts import (
    Difference,
    Verdict,
    evaluate_estimates,
    serialize_difference,
)
from learnbench.benchmark.task import Column, Task

STALE_NOTE = "produced by an earlier revision of the model"
_STATUS_PRECEDENCE = ("leaking", "failed", "ok", "skipped")


@dataclass(kw_only=True)
class Row:
    """The results of one model configuration on one dataset.

    Attributes:
        records: one record per fold, in fold order, with any status.
        is_stale: whether the model's revision has changed since the records were written.
        is_verified: whether a maintainer has reproduced at least one of the records.
        is_local: whether the row is the user's, displayed among published rows.
        timing_records: copies of `scored_records` with costs measured on an idle machine.
        difference: this row's score minus the score of the table's best row.
        verdict: "best", or the verdict of `difference`. None if the row is not compared.
    """

    records: list[Record] = field(repr=False)
    is_stale: bool
    is_verified: bool = False
    is_local: bool = False
    timing_records: list[Record] = field(default_factory=list, repr=False)
    rank: int | None = None
    difference: Difference | None = None
    verdict: Verdict | None = None

    @property
    def tied_with_best(self) -> bool | None:
        """Whether the row is highlighted: the best row, or equivalent to it."""
        return None if self.verdict is None else self.verdict in ("best", "equivalent")

    @property
    def job(self) -> Job:
        return self.records[0].job

    @property
    def label(self) -> str:
        return f"{self.job.label} [yours]" if self.is_local else self.job.label

    @property
    def short_label(self) -> str:
        """`label` without the model's caveat and settings."""
        return f"{self.job.model} [yours]" if self.is_local else self.job.model

    @property
    def status(self) -> str:
        return min((record.status for record in self.records), key=_STATUS_PRECEDENCE.index)

    @property
    def scored_records(self) -> list[Record]:
        """The records with status "ok", or no records if any fold is leaking."""
        if self.status == "leaking":
            return []
        return [record for record in self.records if record.status == "ok"]

    @property
    def hardware(self) -> str | None:
        """The device and thread count behind the costs, or None if timings are not comparable."""
        if any(record.shared_gpu for record in self._cost_records):
            return None
        descriptions = {
            f"{hardware.get('gpu', hardware.get('cpu'))}, {hardware.get('threads')} thread(s) a job"
            for hardware in (record.hardware for record in self._cost_records)
        }
        if len(descriptions) != 1:
            return None
        (description,) = descriptions
        return f"{description}, idle" if self.timing_records else description

    @property
    def _cost_records(self) -> list[Record]:
        return self.timing_records or self.scored_records

    def get_fold_values(self, column: Column) -> list[float]:
        """Return the value of `column` for each scored fold, or [] if any value is undefined."""
        if column.timed and self.hardware is None:
            return []
        values = [(record.costs | record.metrics).get(column.key) for record in self._cost_records]
        return [] if None in values else [value for value in values if value is not None]

    def compute_mean(self, column: Column) -> float | None:
        """Return the mean over folds or, for a pooled metric, the score over all documents."""
        if not (values := self.get_fold_values(column)):
            return None
        if column.pooled:
            return top_k.compute_pooled_score(self.scored_records, column.key)
        return fmean(values)

    def compute_interval(self, column: Column) -> tuple[float, float] | None:
        """Return the 95% bootstrap interval of a pooled metric, or None for any other column."""
        if not (column.pooled and self.scored_records):
            return None
        return top_k.compute_pooled_interval(self.scored_records, column.key)

    def compute_std(self, column: Column) -> float | None:
        """Return the sample standard deviation over folds, or None with fewer than two values."""
        values = self.get_fold_values(column)
        return stdev(values) if len(values) > 1 else None


@dataclass(frozen=True, kw_only=True)
class Table:
    """Rows that share a dataset version, protocol, profile and trial count; best first if ranked.

    Attributes:
        k: the cutoff of the metrics, or None if the task has no cutoffs.
        metric: the metric that ranks the rows.
        test: the name of the significance test.
        is_superseded: whether the dataset's hash or the task's protocol has changed since.
    """

    task: Task = field(repr=False)
    k: int | None
    metric: Column
    test: str
    rows: list[Row]
    is_superseded: bool = False

    @property
    def job(self) -> Job:
        """The first row's job. Read only the fields that all rows share."""
        return self.rows[0].job

    @property
    def key(self) -> Hashable:
        """An identifier that is unique among a task's tables, and that ranking preserves."""
        job = self.job
        return job.dataset, job.dataset_hash, job.protocol, job.profile, job.trials, self.k

    @property
    def title(self) -> str:
        title = f"{self.dataset_label}, {self.conditions}"
        return f"{title}, top {self.k}" if self.k else title

    @property
    def dataset_label(self) -> str:
        """The dataset's name with its full caveat."""
        return self._format_dataset_label(self.job.dataset_caveat)

    @property
    def short_dataset_label(self) -> str:
        """The dataset's name, marked only if the data is simulated or superseded."""
        if self.job.dataset == "simulated" and not self.is_superseded:
            return self.job.dataset  # not "simulated (simulated)"
        return self._format_dataset_label("simulated" if self.job.is_simulated else "")

    def _format_dataset_label(self, caveat: str) -> str:
        job = self.job
        qualifiers = [caveat] if caveat else []
        if self.is_superseded:
            qualifiers.append(f"earlier version {job.dataset_hash[:8]}.{job.protocol}")
        return f"{job.dataset} ({'; '.join(qualifiers)})" if qualifiers else job.dataset

    @property
    def real(self) -> bool:
        """Whether the dataset is ranked, and neither simulated nor superseded."""
        return self.job.dataset_ranked and not (self.job.is_simulated or self.is_superseded)

    @property
    def conditions(self) -> str:
        """The profile and the number of tuning trials, such as "cpu profile"."""
        tuning = f", tuned with {self.job.trials} trials" if self.job.trials else ""
        return f"{self.job.profile} profile{tuning}"

    @property
    def ranked(self) -> list[Row]:
        """The rows that have a rank."""
        return [row for row in self.rows if row.rank]

    @property
    def metrics(self) -> list[Column]:
        return self.task.get_metric_columns(self.k)

    @property
    def reported_scores(self) -> ScoresByModel:
        """The scores that the task's paper reports for this dataset and cutoff."""
        return get_reported_scores(self.task.name, self.job.dataset, self.k)

    @property
    def dataset_notes(self) -> list[str]:
        return next((record.about for row in self.rows for record in row.scored_records), [])

    def find_row(self, label: str) -> Row | None:
        return next((row for row in self.rows if row.label == label), None)

    def get_reported_score(self, row: Row, column: Column) -> float | None:
        """Return the paper's score for the model of `row`, unless `row` overrides settings."""
        if row.job.settings:
            return None
        return self.reported_scores.get(row.job.model, {}).get(column.metric)

    def compare_rows(
        self, pairs: Sequence[tuple[Row | None, Row | None]]
    ) -> list[Difference | None]:
        """Test each pair's first row minus its second, with the table's metric and test.

        The multiple-comparison correction covers all `pairs`. A pair is tested only if both rows
        have every fold. The result is None for a pair without a common fold.
        """
        estimates = [self._estimate_difference(*pair) for pair in pairs]
        differences = iter(
            evaluate_estimates(
                [estimate for estimate in estimates if estimate],
                margin=self.metric.margin,
                higher_is_better=self.metric.higher_is_better,
                uses_holm_correction=self.task.significance_tests[self.test].uses_holm_correction,
            )
        )
        return [next(differences) if estimate else None for estimate in estimates]

    def _estimate_difference(self, *rows: Row | None) -> Estimate | None:
        metric_key = self.metric.key
        first_by_fold, second_by_fold = (
            {
                record.job.fold: record
                for record in (row.scored_records if row else ())
                if record.metrics.get(metric_key) is not None
            }
            for row in rows
        )
        if not (common_folds := sorted(first_by_fold.keys() & second_by_fold.keys())):
            return None
        first_records = [first_by_fold[fold] for fold in common_folds]
        second_records = [second_by_fold[fold] for fold in common_folds]
        estimate = self.task.estimate_difference(
            first_records, second_records, metric_key, self.test
        )
        return estimate if len(common_folds) == self.task.fold_count else Estimate(estimate.mean)

    def list_row_notes(self, row: Row, *, include_ranking: bool = True) -> list[str]:
        """List the footnotes of `row`. With `include_ranking`, also explain a missing rank."""
        notes = []
        fold_count, scored_records = self.task.fold_count, row.scored_records
        for status, records in group_by(row.records, lambda record: record.status).items():
            if status != "ok":
                folds = ", ".join(str(record.job.fold) for record in records)
                location = f" (fold {folds})" if fold_count > 1 else ""
                notes.append(f"{status}{location}: {records[0].cause}")
        if include_ranking and scored_records and row.compute_mean(self.metric) is None:
            notes.append(f"{self.metric.title} is undefined on a fold, as with one class only")
        if include_ranking and row.status == "ok" and len(scored_records) < fold_count:
            notes.append(f"not ranked until it has all {fold_count} folds")
        if scored_records and row.hardware is None:
            notes.append(
                "no timings, because its jobs shared a GPU; --workers 1 measures them"
                if any(record.shared_gpu for record in scored_records)
                else "no timings, because its folds ran on different hardware or threads"
            )
        notes += dict.fromkeys(note for record in scored_records for note in record.notes)
        return [*notes, STALE_NOTE] if row.is_stale else notes

    def to_dicts(self) -> list[dict[str, Any]]:
        """Return the rows as `--format json` prints them."""
        return [self._serialize_row(row) for row in self.rows]

    def _serialize_row(self, row: Row) -> dict[str, Any]:
        job, comparison = row.job, serialize_difference(row.difference)
        scores: dict[str, float | None] = {}
        for column in self.metrics:
            metric = column.metric
            scores[metric] = row.compute_mean(column)
            scores[f"{metric}_std"] = row.compute_std(column)
            if column.pooled:
                interval = row.compute_interval(column) or (None, None)
                scores[f"{metric}_low"], scores[f"{metric}_high"] = interval
                scores[f"reported_{metric}"] = self.get_reported_score(row, column)
        return {
            "model": job.model,
            "label": row.label,
            "dataset": job.dataset,
            **({"k": self.k} if self.k else {}),
            "profile": job.profile,
            "trials": job.trials,
            "variant": job.is_variant,
            "status": row.status,
            "folds": len(row.scored_records),
            "rank": row.rank,
            **scores,
            **{column.key: row.compute_mean(column) for column in self.task.costs},
            "ranked_by": self.metric.key,
            "test": self.test,
            "margin": self.metric.margin,
            "verdict": row.verdict,
            "tied_with_best": row.tied_with_best,
            "difference": comparison["difference"],
            "difference_low": comparison["low"],
            "difference_high": comparison["high"],
            "confidence": comparison["confidence"],
            "p_value": comparison["p"],
            "settings": job.settings,
            "hardware": row.hardware,
            "stale": row.is_stale,
            "verified": row.is_verified,
            "dataset_caveat": job.dataset_caveat,
            "dataset_hash": job.dataset_hash,
            "superseded": self.is_superseded,
            "notes": [*self.list_row_notes(row), *self.dataset_notes],
        }


def group_by[Item, Key: Hashable](
    items: Iterable[Item], key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    """Group `items` by `key`, preserving their order within and between the groups."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
