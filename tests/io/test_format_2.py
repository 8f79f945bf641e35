"""Values that version 0.2.0 computed from the format-2 files. Never regenerate either."""

from pathlib import Path

import numpy as np
import pytest

import pmfield as pf

DIRECTORY = Path(__file__).parent / "format_2"
POINTS = [55.0, 67.0, 80.0]
EXPECTED = {
    "fit": {
        "pdf": [0.021243855402333745, 0.009489151457827071, 0.04353521004097984],
        "cdf": [0.1941939017707944, 0.3609813914046031, 0.6727933622147585],
    },
    "posterior": {
        "pdf": [0.021136883421693706, 0.009621127962973415, 0.043484879863918274],
        "cdf": [0.19421233662265608, 0.3610835479683643, 0.6728269568489335],
    },
    "censored": {
        "pdf": [0.027350245343924738, 0.00915355624827467, 0.05032634947755261],
        "cdf": [0.17570559554080095, 0.3734885199901665, 0.7432995884632112],
    },
}


@pytest.mark.parametrize("kind", EXPECTED)
def test_load_reproduces_format_2_values(kind):
    result = pf.load(DIRECTORY / f"{kind}.nc")
    for method, expected in EXPECTED[kind].items():
        np.testing.assert_allclose(getattr(result, method)(POINTS), expected, rtol=1e-10)


def test_load_reproduces_format_2_report():
    report = pf.load(DIRECTORY / "report.nc")
    assert len(report.fit.weights) == 5
    np.testing.assert_allclose(
        report.posterior.band(POINTS),
        [
            [0.0167382117712841, 0.006728037811983104, 0.0359900872387966],
            [0.025676043443326392, 0.012679067401705015, 0.05182488020933601],
        ],
        rtol=1e-10,
    )


def test_load_reproduces_format_2_joint_density():
    assert pf.load(DIRECTORY / "joint.nc").pdf(4.4, 80.0) == pytest.approx(
        0.03938274621697009, rel=1e-8
    )
