"""Install spaCy's English tagger, which is not on PyPI, into the running environment."""

import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

TAGGER, VERSION = "en_core_web_sm", "3.8.0"


def main() -> None:
    if find_spec(TAGGER):
        return
    if not shutil.which("micromamba"):
        _run_installer(sys.executable, "-m", "spacy", "download", f"{TAGGER}-{VERSION}", "--direct")
        return
    with TemporaryDirectory() as temporary_directory:
        prefix = Path(temporary_directory, "prefix")
        package_spec = [
            "--override-channels",
            "-c",
            "conda-forge",
            f"spacy-model-{TAGGER}={VERSION}",
        ]
        _run_installer("micromamba", "create", "-qy", "--no-deps", "-p", str(prefix), *package_spec)
        for package_directory in prefix.glob(f"{TAGGER}*"):
            destination = Path(sysconfig.get_path("purelib"), package_directory.name)
            shutil.copytree(package_directory, destination, dirs_exist_ok=True)


def _run_installer(*command: str) -> None:
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        sys.exit(f"The tagger was not installed. Check the network, then run: {' '.join(command)}")


if __name__ == "__main__":
    main()
