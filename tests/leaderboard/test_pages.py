"""The pages of a read-only leaderboard, in Chromium."""

import csv
import io
import re
import sys
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import learnbench
from learnbench import GraphStore
from learnbench.benchmark.records.store import RecordStore
from learnbench.benchmark.studies import list_study_names, load_study
from learnbench.edukg.store import Origin
from tests.helpers import find_free_port, make_record, make_sample_graph
from tests.leaderboard.servers import list_listening_addresses, run_leaderboard, run_server
from tests.paths import PROJECT_ROOT

MARKUP = "=<img src=x onerror=alert(1)> **b** :red[c] a.b[0] $x$ & https://example.org"


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    """A read-only leaderboard whose local records are all KT, some with markup and one corrupt."""
    directory = tmp_path_factory.mktemp("leaderboard")
    record_store, graph_store = RecordStore(directory / "results"), GraphStore(directory / "g.db")
    markup_fields = {"model_caveat": MARKUP, "dataset_caveat": MARKUP, "config": {MARKUP: 1}}
    for fold in range(5):
        auc = 0.7 + fold * 0.01
        record_store.write_record(make_record("local", fold, auc, dataset_caveat=MARKUP))
        record_store.write_record(make_record("markup", fold, auc - 0.1, **markup_fields))
    record_store.write_record(replace(make_record("crashed", status="failed"), cause=MARKUP))
    (record_store.directory / "kt/corrupt.json").write_text("{")
    graph_store.save(make_sample_graph(), Origin("", ""))
    options = [f"--results={record_store.directory}", f"--store={graph_store.path}", "--read-only"]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("LEARNBENCH_HOME", str(directory / "home"))
        with run_leaderboard(browser, *options) as running_site:
            yield running_site
    assert not (directory / "home").exists()


def test_server_listens_on_loopback_only_and_a_used_port_is_rejected(site, run_cli):
    assert list_listening_addresses(site.server) == {"127.0.0.1"}
    assert "Choose another with --port" in run_cli("leaderboard", "--port", site.port).stderr


def test_overview_shows_the_best_model_of_each_task_without_scrolling(site):
    page = site.open_page(records="Published")
    expect(page.get_by_text("significantly ahead")).to_have_count(3)
    expect(page.locator("table").last).to_be_in_viewport(ratio=1)
    table = next(table for table in learnbench.table("kt", published=True) if table.real)
    best_row = table.rows[0]
    score = best_row.compute_mean(table.metric)
    expected_text = re.compile(f"{table.short_dataset_label}{best_row.label}.*{score:.4f}")
    expect(page.locator("tbody tr").first).to_have_text(expected_text)


@pytest.mark.parametrize(
    ("path", "query", "heading", "has_chart"),
    [
        ("kt", {}, "AUC on each dataset", True),
        ("kt", {"view": "Cost", "cost": "Train/s"}, "AUC against cost on assist2009", True),
        ("kt", {"view": "Curves"}, "Learning curves", True),
        ("kt", {"view": "Data"}, "Datasets", False),
        ("keyphrase", {"view": "One dataset", "k": 15}, "duc2001, cpu profile, top 15", True),
        ("weighting", {"view": "Data"}, "Figure 7 of the EduKG paper", True),
        ("compare", {"first": "dkt", "second": "akt"}, "dkt minus akt", True),
        ("compare", {"view": "All pairs", "task": "Concept weighting"}, "F1@5 on cci", True),
        ("compare", {"view": "Average ranks"}, "Average rank by AUC", False),
        ("reported", {"dataset": "synthetic5 (simulated)"}, "The leak", True),
        ("reported", {"task": "Keyphrase extraction"}, "Table 2 of the EduKG paper", True),
        ("models", {"model": "dkt"}, "Results of dkt", False),
    ],
)
def test_view_opens_from_its_url(site, path, query, heading, has_chart):
    page = site.open_page(path, records="Published", **query)
    expect(page.get_by_role("heading", name=heading)).to_be_visible()
    if has_chart:
        expect(page.locator(".role-mark [aria-label]").first).to_be_attached()


@pytest.mark.parametrize("study_name", list_study_names())
def test_study_has_a_figure_and_italic_reported_values(site, study_name):
    page = site.open_page("studies", view=load_study(study_name).title)
    expect(page.get_by_text(f"learnbench study {study_name}")).to_be_attached()
    expect(page.get_by_test_id("stImage")).to_be_visible()
    expect(page.locator("td.reported").first).to_have_css("font-style", "italic")


def test_only_equivalent_rows_are_highlighted_and_a_model_card_has_the_verdict(site):
    query = {"records": "Published", "dataset": "synthetic5 (simulated)"}
    page = site.open_page("kt", view="One dataset", **query)
    expect(page.locator("tr", has_text="tgmn-plus").locator("td.best").last).to_have_text(
        "equivalent"
    )
    expect(page.locator("tr", has_text="inconclusive").locator("td.best")).to_have_count(0)
    page = site.open_page("models", model="gkt", **query)
    expect(page.locator("tr", has_text="synthetic5")).to_contain_text("inconclusive")


def test_filter_updates_the_table_and_the_url(site):
    page = site.open_page("kt")
    page.get_by_role("combobox", name="Metric").click()
    page.get_by_role("option", name="Log loss").click()
    expect(page.get_by_role("heading", name="Log loss on each dataset")).to_be_visible()
    expect(page).to_have_url(re.compile("metric=Log"))
    local_row = page.locator("tr", has_text="local [yours]")
    expect(local_row.locator("td.best")).to_have_text("0.2800 ± 0.0158 *")


def test_missing_and_corrupt_records_are_reported_and_other_records_are_shown(site):
    page = site.open_page(records="Yours")
    expect(page.get_by_text("corrupt.json is a corrupt record")).to_be_visible()
    expect(page.get_by_role("heading", name="local", exact=True)).to_be_visible()
    expect(page.get_by_text("There are no keyphrase records here")).to_be_visible()
    page = site.open_page("weighting", records="Yours")
    expect(page.get_by_text("There are no weighting records here")).to_be_visible()


def test_markup_in_records_is_escaped_on_pages_and_in_downloads(site):
    for path, query in [
        ("compare", {}),
        ("models", {"model": f"markup ({MARKUP})"}),
        ("kt", {"view": "Cost"}),
        ("kt", {"view": "One dataset"}),
    ]:
        page = site.open_page(path, records="Yours", **query)
        expect(page.get_by_role("heading", name=MARKUP).first).to_be_visible()
        expect(page.get_by_test_id("stMain").locator("img, strong, a[href]")).to_have_count(0)
    expect(page.get_by_text(f"crashed: failed (fold 0): {MARKUP}")).to_be_visible()
    first_csv_row = next(csv.DictReader(io.StringIO(site.download_text("CSV"))))
    assert first_csv_row["dataset_caveat"] == f"'{MARKUP}"
    assert r"\$x\$ \&" in site.download_text("LaTeX")
    assert r"\*\*b\*\*" in site.download_text("Markdown")


def assert_read_only(page):
    expect(page.get_by_text("This leaderboard is read-only")).to_be_visible()
    page.get_by_role("tab", name="Slides").click()
    expect(page.get_by_text("C++ is **old**")).to_be_visible()
    expect(page.locator("input[type=file]")).to_have_count(0)
    expect(page.get_by_label("Your name")).to_have_count(0)
    expect(page.get_by_role("button", name="Understood")).to_have_count(0)


def test_read_only_leaderboard_shows_graphs_without_uploads_or_marks(site):
    assert_read_only(site.open_page("graphs"))


def test_app_without_arguments_is_read_only(browser):
    GraphStore().save(make_sample_graph(), Origin("", ""))
    port, app_path = find_free_port(), PROJECT_ROOT / "learnbench/leaderboard/app.py"
    command = [sys.executable, "-m", "streamlit", "run", app_path]
    command += [f"--server.port={port}", "--server.address=127.0.0.1", "--server.headless=true"]
    command += ["--browser.gatherUsageStats=false", "--server.fileWatcherType=none"]
    with run_server(browser, command, port) as default_site:
        assert_read_only(default_site.open_page("graphs"))
