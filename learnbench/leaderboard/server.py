"""Fill the overview page's caches, then run Streamlit's CLI, so that the first request is fast."""

import sys
from contextlib import suppress
from importlib import import_module

from streamlit.web import cli

from learnbench.benchmark.errors import LearnbenchError
from learnbench.leaderboard.options import Options
from learnbench.leaderboard.record_cache import get_tasks, load_task_results

if __name__ == "__main__":
    import_module("learnbench.leaderboard.app")
    options = Options.parse_arguments(sys.argv[sys.argv.index("--") + 1 :])
    for task in get_tasks():
        with suppress(LearnbenchError):  # the page displays the error
            load_task_results(task, options.results_directory).get_overview_tables()
    cli.main(prog_name="streamlit")
