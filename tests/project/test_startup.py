"""Commands that only read records or data must not pay for importing torch."""

import subprocess
import sys


def test_loading_the_tasks_and_the_importer_does_not_import_torch():
    script = (
        "import sys, learnbench; learnbench.list_datasets(); learnbench.import_log; "
        "learnbench.table; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
