"""The filter widgets that the pages share. Each widget stores its value in the URL query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from learnbench.benchmark.comparisons import average_ranks, select_primary_tables
from learnbench.benchmark.tables import Table
from learnbench.benchmark.task import Task
from learnbench.leaderboard.components import html
from learnbench.leaderboard.record_cache import TaskResults, get_tasks, load_task_results

_MAX_WARNING_COUNT = 5


def select_option[T](
    label: str, key: str, options: Mapping[str, T], index: int = 0, width: int = 160
) -> T:
    """Return the value of the selected key of `options`. A single option renders no widget."""
    if len(options) == 1:
        return next(iter(options.values()))
    return options[
        st.selectbox(label, list(options), index, key=key, bind="query-params", width=width)
    ]


def select_name(
    label: str, key: str, names: Sequence[str], index: int = 0, width: int = 160
) -> str:
    return select_option(label, key, {name: name for name in names}, index, width)


def select_multiple(
    label: str, key: str, names: Sequence[str], default_names: Sequence[str]
) -> list[str]:
    return st.multiselect(label, names, default_names, key=key, bind="query-params")


def select_view[T](views: Mapping[str, T]) -> T:
    """Return the value of the selected key of `views`. The keys are rendered as Markdown.

    `st.tabs` would compute the content of every view on each run.
    """
    names = list(views)
    selected_name = st.segmented_control(
        "View",
        names,
        default=names[0],
        required=True,
        key="view",
        bind="query-params",
        label_visibility="collapsed",
    )
    return views[selected_name or names[0]]


@dataclass(frozen=True)
class RecordSource:
    """The records that the "Records" filter selects."""

    results_directory: Path | None
    include_published: bool

    def load_results(self, task: Task) -> TaskResults:
        return load_task_results(
            task, self.results_directory, include_published=self.include_published
        )


def select_record_source(results_directory: Path | None) -> RecordSource:
    published_source = RecordSource(None, include_published=True)
    if not results_directory:
        return published_source
    sources = {
        "Both": RecordSource(results_directory, include_published=True),
        "Published": published_source,
        "Yours": RecordSource(results_directory, include_published=False),
    }
    return select_option("Records", "records", sources, width=130)


def render_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings[:_MAX_WARNING_COUNT]:
        html.render_warning(warning)
    if len(warnings) > _MAX_WARNING_COUNT:
        html.render_warning(f"{len(warnings) - _MAX_WARNING_COUNT} more records are ignored.")


def render_empty_state(task: Task) -> None:
    st.info(
        f"There are no {task.name} records here. Create records with `learnbench run {task.name}`."
    )


@dataclass(frozen=True)
class Selection:
    """The state of the filter bar. `tables` match the filters, and are ranked only on demand."""

    results: TaskResults
    tables: list[Table]
    metric: str
    test: str
    filter_bar: DeltaGenerator  # the container to which a page adds further filters

    def rank_table(self, table: Table, *, run_tests: bool = False) -> Table:
        return self.results.get_ranked_table(table, self.metric, self.test, run_tests=run_tests)

    def rank_all_tables(self, *, run_tests: bool = False) -> list[Table]:
        return [self.rank_table(table, run_tests=run_tests) for table in self.tables]

    def select_table(self, candidates: Sequence[Table] = (), *, run_tests: bool = False) -> Table:
        """Add a dataset filter over `candidates` (default: `tables`), and rank the selected one."""
        options = {table.short_dataset_label: table for table in candidates or self.tables}
        with self.filter_bar:
            table = select_option("Dataset", "dataset", options, width=220)
        return self.rank_table(table, run_tests=run_tests)

    def list_model_labels(self) -> list[str]:
        """List all row labels, starting with the best average ranks on the primary tables."""
        mean_ranks = average_ranks(select_primary_tables(self.tables, self.rank_table))
        all_labels = (row.label for table in self.tables for row in table.rows)
        return list(dict.fromkeys([*mean_ranks, *all_labels]))


def render_filter_bar(
    results_directory: Path | None,
    task: Task | None = None,
    *,
    metrics_by_task: Mapping[str, Sequence[str]] | None = None,
    include_test_filter: bool = False,
) -> Selection:
    """Render the shared filters, and stop the page's script if the task has no records.

    Args:
        results_directory: the directory of the local records, if any.
        task: the page's task. None adds a task filter.
        metrics_by_task: the metric names to offer, by task name. Defaults to all metrics.
        include_test_filter: whether to offer the task's significance tests.
    """
    with (filter_bar := st.container(horizontal=True)):
        tasks_by_title = {task.title: task for task in get_tasks()}
        task = task or select_option("Task", "task", tasks_by_title, width=210)
        results = select_record_source(results_directory).load_results(task)
    render_warnings(results.warnings)
    if not results.tables:
        render_empty_state(task)
        st.stop()
    offered_metrics = (metrics_by_task or {}).get(task.name)
    metrics_by_title = {
        column.title: column.metric
        for column in task.metrics
        if not offered_metrics or column.metric in offered_metrics
    }
    k, test = results.default_k, next(iter(task.significance_tests))
    with filter_bar:
        conditions = select_name("Profile", "profile", results.conditions)
        metric = select_option("Metric", "metric", metrics_by_title)
        if k:
            cutoffs = {str(cutoff): cutoff for cutoff in task.cutoffs}
            k = select_option("Top", "k", cutoffs, task.cutoffs.index(k), width=90)
        if include_test_filter:
            test = select_name("Test", "test", list(task.significance_tests), width=130)
    return Selection(results, results.select_tables(conditions, k), metric, test, filter_bar)
