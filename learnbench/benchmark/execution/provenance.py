"""Collect a record's provenance: the commit, the library versions and the hardware."""

import json
import os
import platform
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import psutil

_RECORDED_DISTRIBUTIONS = (
    "learnbench",
    "torch",
    "torch-geometric",
    "numpy",
    "scipy",
    "networkx",
    "numba",
    "transformers",
)


def count_usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def get_hardware_info(
    thread_count: int, gpu_name: str | None, jobs_per_gpu: int = 1
) -> dict[str, str | int]:
    hardware: dict[str, str | int] = {
        "cpu": _read_cpu_name(),
        "cores": count_usable_cores(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
        "threads": thread_count,
    }
    if gpu_name:
        hardware |= {"gpu": gpu_name, "jobs_per_gpu": jobs_per_gpu}
    return hardware


def _read_cpu_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def get_library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _RECORDED_DISTRIBUTIONS:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def get_commit() -> str | None:
    """Return learnbench's commit hash, or None unless it is a checkout or a git installation."""
    project_root = Path(__file__).parents[3]
    if (project_root / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            process = subprocess.run(
                command, cwd=project_root, capture_output=True, text=True, check=True
            )
            return process.stdout.strip()
    direct_url = metadata.distribution("learnbench").read_text("direct_url.json")
    return json.loads(direct_url or "{}").get("vcs_info", {}).get("commit_id")
