import ast
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_compilation_notice_appears_only_in_first_process(tmp_path):
    code = (
        "import numpy as np, pmfield.notice; pmfield.notice._NOTICE_DELAY_SECONDS = 0.01;"
        "from pmfield.data.binning import bin_counts;"
        "bin_counts(np.arange(1e5), None, np.linspace(0, 1e5, 9))"
    )
    settings = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "capture_output": True}
    first, second = (
        subprocess.run([sys.executable, "-c", code], check=True, **settings).stderr for _ in "12"
    )
    assert first.count(b"pmfield is compiling") == 1
    assert not second


def run_python(code, environment=None):
    process = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_help_and_star_import_work_without_ipywidgets():
    output = run_python("""
import sys
sys.modules["ipywidgets"] = None
import pmfield, pytest
from pmfield import *
help(pmfield)
with pytest.raises(ImportError, match="explore requires ipywidgets"):
    explore()
""")
    assert "A notebook widget" in output


def test_compilation_works_without_writable_cache_directory(tmp_path):
    (tmp_path / "file").touch()  # No directory can be created below a file, even by root.
    (tmp_path / "tmp").mkdir()
    prefixes = ("NUMBA_", "PYTENSOR", "XDG_")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(prefixes)} | {
        "HOME": str(tmp_path / "file"),
        "TMPDIR": str(tmp_path / "tmp"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator,UserWideCacheLocator",
    }
    code = """
import numpy as np, pmfield.api.fitting
from pmfield.jit import sum_array
import pytensor
print(sum_array(np.arange(4.0)), pytensor.config.compiledir)
"""
    assert run_python(code, environment).startswith(f"6.0 {tmp_path.resolve() / 'tmp'}")
    assert not list((tmp_path / "tmp").iterdir())


def test_dependencies_include_every_import():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    requirements = project["dependencies"] + extras["sklearn"] + extras["notebooks"]
    declared = {re.match(r"[\w-]+", each)[0].replace("-", "_") for each in requirements}
    imported = set()
    for path in (ROOT / "pmfield").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    assert imported - sys.stdlib_module_names - declared == {"pmfield", "sklearn"}


def test_ci_runs_readme_test_command():
    [command] = re.findall(r"^python3 .* pytest.*$", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text()
