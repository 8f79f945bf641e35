import errno
import os
import stat
import subprocess
import sys
from pathlib import Path

import h5py
import pytest

import pmfield as pf

FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture(scope="module")
def report():
    return pf.load(FORMAT_1 / "report.nc")


@pytest.fixture
def path(tmp_path, report):
    report.fit.save(tmp_path / "result.nc", draws=False)
    return tmp_path / "result.nc"


def test_save_raises_os_error_at_file_size_limit(path):
    original = path.read_bytes()
    code = f"""
import resource, pmfield as pf, pytest
posterior = pf.load({str(FORMAT_1 / "posterior.nc")!r})
posterior.save({str(path.with_name("retry.nc"))!r})  # Compiles before the limit applies.
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
for size in (0, 3000, 30000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    with pytest.raises(OSError) as caught:
        posterior.save({str(path)!r})
    assert caught.value.errno == {errno.EFBIG}
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
posterior.save({str(path.with_name("retry.nc"))!r})
"""
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert path.read_bytes() == original
    assert sorted(os.listdir(path.parent)) == ["result.nc", "retry.nc"]
    assert isinstance(pf.load(path.with_name("retry.nc")), pf.Posterior)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o400], ids=oct)
def test_save_keeps_file_mode(mode, path, report, monkeypatch):
    path.chmod(mode)
    open_descriptor, creation_modes = os.open, []

    def record_mode(name, *arguments, **options):
        descriptor = open_descriptor(name, *arguments, **options)
        if Path(name).parent == path.parent:
            creation_modes.append(stat.S_IMODE(os.fstat(descriptor).st_mode))
        return descriptor

    monkeypatch.setattr(os, "open", record_mode)
    report.fit.save(path, draws=False)
    assert creation_modes == [mode & 0o600]
    assert stat.S_IMODE(path.stat().st_mode) == mode


def test_save_applies_umask_to_new_file(path, report):
    path.unlink()
    previous = os.umask(0o027)
    try:
        report.fit.save(path, draws=False)
    finally:
        os.umask(previous)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_save_rejects_non_regular_file(tmp_path, report):
    os.mkfifo(tmp_path / "fifo")
    with pytest.raises(OSError, match="not a regular file"):
        report.fit.save(tmp_path / "fifo", draws=False)


def test_load_rejects_flipped_bit_in_text(path, report):
    report.save(path)
    original = path.read_bytes()
    with h5py.File(path) as file:
        texts = [group.attrs["json"] for group in file.values() if "json" in group.attrs]
        texts += [file.attrs["pmfield_checksum"], file.attrs["pmfield_version"], "ell_star"]
    assert len(texts) == 10
    for bit, text in enumerate(texts):
        content = bytearray(original)
        content[original.index(text.encode()) + len(text) // 2] ^= 1 << bit % 8
        path.write_bytes(content)
        with pytest.raises(ValueError, match="truncated or damaged"):
            pf.load(path)


def test_load_rejects_valid_json_of_another_model(path):
    content = bytearray(path.read_bytes())
    content[content.index(b'"ell_prior": {"family": "lognorm", "a": ') + 43] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="truncated or damaged"):
        pf.load(path)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("pmfield_format", value) for value in (0, 1, 3, "2", None)),
        *(("pmfield_checksum", value) for value in ("", None)),
        ("pmfield_kind", "posterior"),
    ],
)
def test_load_rejects_damaged_header(name, value, path):
    with h5py.File(path, "r+") as file:
        del file.attrs[name]
        if value is not None:
            file.attrs[name] = value
    with pytest.raises(ValueError, match="damaged"):
        pf.load(path)
