import pytest

import pmfield as pf


@pytest.mark.parametrize(
    ("name", "size", "median", "source"),
    [
        ("eruptions", 272, 4, "Azzalini"),
        ("waiting", 272, 76, "Azzalini"),
        ("galaxies", 82, 20833.5, "Roeder"),
        ("rivers", 141, 425, "Geological Survey"),
    ],
)
def test_load_matches_published_summaries(name, size, median, source):
    x = pf.datasets.load(name)
    assert (x.size, x.median()) == (size, median)
    assert source in pf.datasets.credit(name)


def test_load_returns_wind_in_tens_of_degrees():
    x = pf.datasets.load("wind")
    assert x.size == 354
    assert x.isin(range(10, 361, 10)).all()


def test_load_returns_recurrence_as_censored_data():
    x = pf.datasets.load("recurrence")
    assert (len(x), x.num_censored()) == (686, 387)
    assert "Breast Cancer Study Group" in pf.datasets.credit("recurrence")


def test_load_includes_unit_in_series_name():
    assert all(pf.datasets.load(name).name.endswith(")") for name in pf.datasets.names())


def test_load_lists_valid_names_for_unknown_name():
    with pytest.raises(ValueError, match="'eruptions', 'waiting'"):
        pf.datasets.load("faithful")
