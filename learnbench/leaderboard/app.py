"""The Streamlit entry point. `options.py` defines its arguments."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.reporting.escaping import escape_markdown
from learnbench.leaderboard.options import Options
from learnbench.leaderboard.record_cache import get_tasks
from learnbench.leaderboard.views import compare, graphs, models, overview, reported, studies
from learnbench.leaderboard.views import task as task_view


def main(options: Options) -> None:
    st.set_page_config(page_title="learnbench", layout="wide")
    st.html(Path(__file__).with_name("style.css"))
    results_directory = options.results_directory
    routes: list[tuple[str, str, Callable[[], None]]] = [
        ("overview", "Overview", partial(overview.render_page, results_directory)),
        *(
            (task.name, task.title, partial(task_view.render_page, results_directory, task))
            for task in get_tasks()
        ),
        ("compare", "Compare", partial(compare.render_page, results_directory)),
        ("reported", "Reported", partial(reported.render_page, results_directory)),
        ("studies", "Studies", studies.render_page),
        ("models", "Models", partial(models.render_page, results_directory)),
        (
            "graphs",
            "Concept graphs",
            partial(graphs.render_page, options.store_path, is_writable=options.is_writable),
        ),
    ]
    pages = [
        st.Page(render_page, title=title, url_path=url_path)
        for url_path, title, render_page in routes
    ]
    try:
        st.navigation(pages, position="top").run()
    except LearnbenchError as error:
        st.error(escape_markdown(str(error)))


if __name__ == "__main__":
    main(Options.parse_arguments(sys.argv[1:]))
