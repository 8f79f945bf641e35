import dataclasses
import os
import pickle
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import pmfield as pf

X = np.random.default_rng(0).gamma(4, 1, 200)
MESH = np.linspace(-1, 12, 27)
FILES = Path(__file__).parent / "format_1"
FITS = {
    "automatic": lambda: pf.fit(pd.Series([*X, np.nan], name='<ℓ "/é">'), grid_size=16),
    "rounded": lambda: pf.fit(np.append(X.round(), np.full(300, -5)), atoms=[-5]),
    "weights": lambda: pf.fit(X, weights=X, eta=2, grid_size=16, stiffness="varying"),
    "histogram": lambda: pf.fit_histogram(*np.histogram(X), eta=3, ell=np.inf, polynomial_sd=2),
    "circle": lambda: pf.fit(
        X, eta=1.5, bounds=(0, 6), periodic=True, grid_size=16, ell_prior=stats.gamma(2)
    ),
}


@pytest.fixture(scope="module")
def report():
    return pf.validate(pf.fit(X, eta=2, grid_size=16), random_seed=0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "result.nc"


def assert_same(copy, result):
    assert type(copy) is type(result)
    assert copy.model.is_equal(result.model)
    assert repr(copy) == repr(result)
    np.testing.assert_equal(dataclasses.asdict(copy.sample), dataclasses.asdict(result.sample))
    np.testing.assert_array_equal(copy.pdf(MESH), result.pdf(MESH))
    # Two evaluations of one band can differ in the last bit.
    np.testing.assert_allclose(copy.band(MESH), result.band(MESH), rtol=1e-13)
    assert copy.diagnostics == result.diagnostics
    assert copy.idata.identical(result.idata)


@pytest.mark.parametrize("draws", [True, False])
@pytest.mark.parametrize("case", FITS)
def test_load_round_trips_fit(case, draws, path):
    fit = FITS[case]()
    fit.save(path, draws=draws)
    assert ("_corrected" in vars(fit)) == draws
    loaded = pf.load(str(path))
    assert_same(loaded, fit)
    assert loaded.candidates == fit.candidates
    assert loaded.log_evidence(1.0) == fit.log_evidence(1.0)


def test_load_round_trips_posterior_and_report(report, path):
    report.posterior.save(path)
    assert_same(pf.load(path), report.posterior)
    report.save(path)
    for copy in (pf.load(path), pickle.loads(pickle.dumps(report))):
        assert repr(copy) == repr(report)
        assert_same(copy.fit, report.fit)
        assert_same(copy.posterior, report.posterior)
        for name in ("summary", "occam", "checks"):
            pd.testing.assert_frame_equal(getattr(copy, name), getattr(report, name))


def test_pickle_omits_whitened_draws(report):
    assert report.posterior.whitened is not None
    assert b"pmfield.mcmc.nuts" not in pickle.dumps(report.posterior)


def test_loaded_results_can_be_sampled_and_validated(report, path):
    report.fit.save(path, draws=False)
    fit = pf.load(path)
    first, second = (pf.sample(f, random_seed=1, progressbar=False) for f in (fit, report.fit))
    np.testing.assert_array_equal(first.draws.log_density, second.draws.log_density)
    first.save(path)
    assert pf.validate(fit, pf.load(path), random_seed=0).fit_ok


def test_arviz_opens_the_file_and_an_open_file_can_be_replaced(report, path):
    report.save(path)
    with az.from_netcdf(path) as tree:
        assert tree.posterior.to_dataset().identical(report.posterior.idata.posterior.to_dataset())
        assert tree["report_summary"]["nuts"].sel(row="ess") == report.summary.loc["ess", "nuts"]
        report.fit.save(path, draws=False)
        assert isinstance(pf.load(path), pf.Fit)


def test_save_keeps_old_file_on_failure(report, path, monkeypatch):
    report.fit.save(path, draws=False)
    before = path.read_bytes()

    def raise_disk_full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        report.save(path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before


def test_save_rejects_invalid_path(report, path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        report.save(path / "deeper.nc")
    with pytest.raises(IsADirectoryError, match="file name"):
        report.save(path.parent)
    with pytest.raises(FileNotFoundError):
        pf.load(path)


@pytest.mark.parametrize("fraction", [0, 0.0001, 0.5, 0.9999])
def test_load_rejects_truncated_file(fraction, path):
    content = (FILES / "report.nc").read_bytes()
    path.write_bytes(content[: int(fraction * len(content))])
    with pytest.raises(ValueError, match="truncated or damaged"):
        pf.load(path)


def test_load_rejects_changed_draw(report, path):
    report.posterior.save(path)
    stored = report.posterior.draws.log_density[0, 0, 0].tobytes()
    assert stored in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(stored, bytes(8)))
    with pytest.raises(ValueError, match="damaged"):
        pf.load(path)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: path.write_text("x\n1.5\n2.5\n"),
        lambda path: path.write_bytes(pickle.dumps([1.5])),
        lambda path: xr.Dataset({"x": ("i", X)}).to_netcdf(path, engine="h5netcdf"),
        lambda path: xr.Dataset({"x": ("i", X)}).to_netcdf(path, engine="scipy"),
    ],
)
def test_load_rejects_foreign_file(write, path):
    write(path)
    with pytest.raises(ValueError, match="not a pmfield file"):
        pf.load(path)


def test_load_rejects_newer_or_incomplete_file(report, path):
    report.fit.save(path, draws=False)
    with h5py.File(path, "r+") as file:
        del file["pmfield_grid"]
    with pytest.raises(ValueError, match="truncated or damaged"):
        pf.load(path)
    with h5py.File(path, "r+") as file:
        file.attrs["pmfield_format"] = 3
    with pytest.raises(ValueError, match=r"format 3.*Upgrade pmfield"):
        pf.load(path)


def test_load_rejects_incomplete_format_1_file(path):
    path.write_bytes((FILES / "fit.nc").read_bytes())
    with h5py.File(path, "r+") as file:
        del file["pmfield_grid"]
    with pytest.raises(ValueError, match="part of its fit is missing"):
        pf.load(path)


def test_files_of_format_1_still_load():
    """They hold the waiting times of Old Faithful. Never write them again."""
    fit, posterior, report = (pf.load(FILES / f"{k}.nc") for k in ("fit", "posterior", "report"))
    waiting = pf.datasets.load("waiting")
    for result in (fit, posterior, report.fit, report.posterior):
        np.testing.assert_array_equal(result.sample.values, waiting)
        np.testing.assert_array_equal(
            result.model.likelihood.counts, np.histogram(waiting, fit.grid.edges)[0]
        )
        assert result.mean() == pytest.approx(waiting.mean(), abs=0.5)
    with xr.open_datatree(FILES / "posterior.nc") as tree:
        xr.testing.assert_allclose(tree.posterior["phi"], posterior.idata.posterior["phi"])
    assert fit.ell_star == pytest.approx(report.summary.loc["ell_star", "laplace"], rel=1e-3)
    assert str(fit.candidates[0]) in map(str, report.fit.candidates)
    assert f"N = {waiting.size}" in repr(report)


def test_save_stores_log_density_once(report, path):
    report.save(path)
    with xr.open_datatree(path) as tree:
        assert [name for name, group in tree.items() if "log_density" in group] == ["posterior"]


def test_load_verifies_checksum_of_log_density(report, path):
    report.posterior.save(path)
    with h5py.File(path, "r+") as file:  # HDF5 updates its own Fletcher-32 checksum.
        file["posterior/log_density"][0, 0, 0] += 1
    with pytest.raises(ValueError, match="damaged"):
        pf.load(path)
