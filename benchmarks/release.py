"""Run benchmark functions against the first release, which needs the repository's history."""

import io
import multiprocessing
import subprocess
import sys
import tarfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

__all__ = ["RELEASE", "extract_release", "start_release_pool"]

RELEASE = "0.1.0"
_COMMIT = "2eb72cf"
_ROOT = Path(__file__).parents[1]


def extract_release() -> Path:
    """The directory that holds the release's ``pmfield`` package."""
    directory = _ROOT / "benchmarks" / ".cache" / _COMMIT
    if not directory.exists():
        archive = subprocess.check_output(["git", "archive", _COMMIT, "pmfield"], cwd=_ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(directory)
    return directory


def start_release_pool(worker_count: int = 1) -> ProcessPoolExecutor:
    """Workers that import the release. The main module must not import pmfield at its top level."""
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(worker_count, context, _select_package, (extract_release(),))


def _select_package(directory: Path) -> None:
    if "pmfield" in sys.modules:
        raise RuntimeError("pmfield was imported before the release was added to sys.path.")
    sys.path.insert(0, str(directory))
