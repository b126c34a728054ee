"""The scores in the README and the docs match the published records."""

import re
from functools import cache
from statistics import geometric_mean

import pytest

import learnbench
from tests.paths import PROJECT_ROOT

DATASET_NAMES_BY_TITLE = {"KDD Cup sample": "kddcup2010-sample", "Synthetic-5": "synthetic5"}
README_METRICS = {"AUC": ("kt", None), "F1@10": ("keyphrase", 10), "F1@5": ("weighting", 5)}


@cache
def load_cpu_tables(task_name):
    return {
        (table.job.dataset, table.k): table
        for table in learnbench.table(task_name, published=True)
        if table.job.profile == "cpu" and not table.job.trials
    }


def get_table(task_name, dataset_title, k=None):
    dataset_name = DATASET_NAMES_BY_TITLE.get(dataset_title, dataset_title.lower())
    return load_cpu_tables(task_name)[dataset_name, k]


def format_published_score(task_name, dataset_title, model_name, k=None):
    """Format the published score as the docs do, or return "" if any fold is missing."""
    table = get_table(task_name, dataset_title, k)
    row = next((row for row in table.rows if row.job.model == model_name), None)
    if not row or len(row.scored_records) < table.task.fold_count:
        return ""
    score = row.compute_mean(table.metric)
    return f"{100 * score:.1f}" if k else f"{score:.3f}"


def parse_markdown_table(path, heading):
    """Return the rows of the first table after `heading`, as dictionaries by column title."""
    section = (PROJECT_ROOT / path).read_text().partition(f"# {heading}\n")[2]
    lines = re.search(r"(^\|.*\n)+", section, re.M)[0].replace("*", "").splitlines()
    titles, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(titles, row, strict=True)) for row in rows]


def test_readme_table_matches_the_records():
    rows = parse_markdown_table("README.md", "Headline figures")
    assert len(rows) >= 9
    for row in rows:
        task_name, k = README_METRICS[row["Metric"]]
        for title in ("Ours", "Best of the others", "The paper's model"):
            match = re.fullmatch(r"`(.+)` ([\d.]+)", row[title])
            assert match, f"{row['Dataset']}, {title}: expected a model and a score"
            model_name, score = match.groups()
            assert score == format_published_score(task_name, row["Dataset"], model_name, k)
        best_other_model = next(
            ranked_row.job.model
            for ranked_row in get_table(task_name, row["Dataset"], k).ranked
            if not re.match("apex|tgmn-plus|fusion-", ranked_row.job.model)
        )
        assert f"`{best_other_model}`" in row["Best of the others"]


def test_readme_text_matches_the_records_and_the_speed_table():
    readme = " ".join((PROJECT_ROOT / "README.md").read_text().split())
    merged_auc = format_published_score("kt", "assist2009", "dkt")
    expanded_auc = format_published_score("kt", "assist2009-expanded", "dkt")
    assert f"from {merged_auc} to {expanded_auc}" in readme
    rows = parse_markdown_table("docs/speed.md", "Against pyKT and edmine")
    speedups = [float(row["Our training is"][:-1]) for row in rows if row["Library"] == "pyKT"]
    assert f"{geometric_mean(speedups):.0f} times as fast" in readme
    assert f"({min(speedups):.0f} to {max(speedups):.0f} times)" in readme


@pytest.mark.parametrize(
    ("heading", "min_row_count"), [("AUC over five folds", 23), ("The leak", 3)]
)
def test_auc_table_matches_the_records(heading, min_row_count):
    rows = parse_markdown_table("docs/results.md", heading)
    assert len(rows) >= min_row_count
    for row in rows:
        model_name = row.pop("Model").split("`")[1]
        row.pop("Reported on ASSIST2009", None)
        expected = {title: format_published_score("kt", title, model_name) for title in row}
        assert all(row.values()), model_name
        assert row == expected, model_name


@pytest.mark.parametrize(
    ("task_name", "path", "dataset_titles", "cutoffs"),
    [
        ("keyphrase", "docs/keyphrases.md", ["Inspec", "SemEval2017", "DUC2001"], [5, 10, 15]),
        ("weighting", "docs/weighting.md", ["CCI", "Wiki20"], [3, 5, 10]),
    ],
)
def test_f1_table_matches_the_records(task_name, path, dataset_titles, cutoffs):
    rows_by_model = {
        match[1]: row
        for row in parse_markdown_table(path, "Results")
        if (match := re.match("`(.+?)`", next(iter(row.values()))))
    }
    assert len(rows_by_model) >= 5
    for model_name, row in rows_by_model.items():
        assert any(row[title] for title in dataset_titles), model_name
        for title in dataset_titles:
            scores = (format_published_score(task_name, title, model_name, k) for k in cutoffs)
            assert row[title] == " / ".join(filter(None, scores)), (model_name, title)
