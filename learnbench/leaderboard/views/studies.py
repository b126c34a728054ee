"""The Studies page: the output of `learnbench study NAME --published`."""

from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

import streamlit as st

from learnbench.benchmark.job import Record
from learnbench.benchmark.model import PROFILES
from learnbench.benchmark.reporting.plotting import save_figure
from learnbench.benchmark.reporting.reports import Report
from learnbench.benchmark.studies import build_report_from_records, list_study_names, load_study
from learnbench.leaderboard.components import filters, html
from learnbench.leaderboard.record_cache import RecordSnapshot, read_published_snapshots

_MATPLOTLIB_LOCK = Lock()  # rcParams are shared by the threads of all sessions
TaskSnapshots = tuple[tuple[str, RecordSnapshot], ...]  # (task name, snapshot) pairs; a cache key


def render_page() -> None:
    st.header("Studies", anchor=False)
    studies = {name: load_study(name) for name in list_study_names()}
    study_name = filters.select_view({study.title or name: name for name, study in studies.items()})
    study = studies[study_name]
    requests = study.build_requests(study.models, study.datasets, ())
    snapshots = tuple(
        (task_name, snapshot)
        for task_name in dict.fromkeys(request.task for request in requests)
        for snapshot in read_published_snapshots(task_name)
    )
    filters.render_warnings([warning for _, snapshot in snapshots for warning in snapshot.warnings])
    report = _build_report(study_name, snapshots)
    first_table, *other_tables = report.tables.values()
    html.render_report_table(first_table)
    if report.figures:
        figure_name = filters.select_name("Figure", "figure", list(report.figures))
        st.image(_render_figure_png(study_name, snapshots, figure_name))
    for table in other_tables:
        html.render_report_table(table)
    st.caption(
        f"From the published records. `learnbench study {study_name}` runs it on your machine."
    )


@lru_cache(maxsize=8)
def _build_report(study_name: str, snapshots: TaskSnapshots) -> Report:
    records_by_task: dict[str, list[Record]] = defaultdict(list)
    for task_name, snapshot in snapshots:
        records_by_task[task_name] += snapshot.records
    study = load_study(study_name)
    return build_report_from_records(study, records_by_task.__getitem__, PROFILES[0])


@lru_cache(maxsize=16)
def _render_figure_png(study_name: str, snapshots: TaskSnapshots, figure_name: str) -> bytes:
    with _MATPLOTLIB_LOCK, TemporaryDirectory() as directory:
        path = Path(directory, "figure.png")
        save_figure(_build_report(study_name, snapshots).figures[figure_name](), path)
        return path.read_bytes()
