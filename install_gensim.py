"""Compile gensim, which has no wheel for Python 3.14 or later, into the running environment.

The source archive contains C files from an older Cython, which do not compile on these Python
versions. The build regenerates them, except for the edit-distance index, whose Cython source is
missing and which doc2vec does not use.
"""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

VERSION = "4.4.0"
# A URL, because pip and uv split a path at spaces.
CONSTRAINTS_URL = Path(__file__).resolve().with_name("constraints.txt").as_uri()


def main() -> None:
    if find_spec("gensim"):
        return
    print("Compiling gensim, which takes about a minute.", file=sys.stderr)
    with TemporaryDirectory() as directory:
        _run_pip(
            "download", "--no-deps", "--no-binary=gensim", "-d", directory, f"gensim=={VERSION}"
        )
        source = Path(directory, f"gensim-{VERSION}")
        shutil.unpack_archive(f"{source}.tar.gz", directory)
        (source / "gensim/_matutils.c").unlink()  # one missing C file triggers regeneration of all
        _remove_lines(source / "setup.py", "gensim.similarities.fastss")
        _remove_lines(
            source / "gensim/similarities/__init__.py", "import LevenshteinSimilarityIndex"
        )
        _run_pip("install", str(source))


def _remove_lines(path: Path, substring: str) -> None:
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    path.write_text("".join(line for line in lines if substring not in line), encoding="utf-8")


def _get_pip_command() -> list[str]:
    """Return a pip command for this environment. Environments that uv creates have no pip."""
    if not find_spec("pip") and (uv_path := shutil.which("uv")):
        run_tool = [uv_path, "tool", "run", "-c", CONSTRAINTS_URL, "--python", sys.executable]
        return [*run_tool, "pip", "--python", sys.executable]
    return [sys.executable, "-m", "pip"]


def _run_pip(*arguments: str) -> None:
    """Run pip with pinned build requirements. Show its hundreds of warnings only on failure."""
    result = subprocess.run(
        [*_get_pip_command(), "-q", *arguments],
        env=os.environ | {"PIP_BUILD_CONSTRAINT": CONSTRAINTS_URL},
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode:
        sys.stderr.write(result.stdout + result.stderr)
        sys.exit(
            "gensim was not installed. The build needs pip or uv, network access, a C++ compiler "
            "and Python's headers. Then run: python install_gensim.py"
        )


if __name__ == "__main__":
    main()
