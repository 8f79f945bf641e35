"""Values that commit 2eb72cf computed from the format-1 files. Never regenerate either."""

from pathlib import Path

import numpy as np
import pytest

import pmfield as pf

DIRECTORY = Path(__file__).parent / "format_1"
POINTS = [55.0, 67.0, 80.0]
EXPECTED = {
    "fit": {
        "pdf": [0.021525632052617916, 0.00881812395038941, 0.043066854325841536],
        "cdf": [0.20080129074210645, 0.3577736934608848, 0.6722726028183214],
        "band": [
            [0.01674571373040025, 0.00608566720520328, 0.037151213650492176],
            [0.027069666699968718, 0.011847634833653432, 0.04941297420862666],
        ],
    },
    "posterior": {
        "pdf": [0.021428219137708537, 0.009203702886797525, 0.042746633112827316],
        "cdf": [0.20241411052265687, 0.35897252283667674, 0.6724518114894487],
        "band": [
            [0.01682650587024235, 0.005933640711899742, 0.03774454303880297],
            [0.025587003277571116, 0.01210820193480647, 0.047565550281535904],
        ],
    },
}


@pytest.mark.parametrize("in_report", [False, True])
@pytest.mark.parametrize("kind", EXPECTED)
def test_load_reproduces_format_1_values(kind, in_report):
    result = pf.load(DIRECTORY / ("report.nc" if in_report else f"{kind}.nc"))
    result, expected = getattr(result, kind) if in_report else result, EXPECTED[kind]
    np.testing.assert_allclose(result.pdf(POINTS), expected["pdf"], rtol=1e-10)
    np.testing.assert_allclose(result.cdf(POINTS), expected["cdf"], rtol=1e-10)
    band = np.asarray(result.band(POINTS, prob=0.9))
    if kind == "posterior":
        np.testing.assert_allclose(band, expected["band"], rtol=1e-10)
    else:
        # These fits store no draws, so the band is a new Monte Carlo estimate. Allow four standard
        # errors of the difference of two 5% quantiles, each from 1,000 normal draws.
        sd = np.ptp(expected["band"], axis=0) / 3.29
        np.testing.assert_array_less(
            abs(band - expected["band"]) / sd, 4 * 2.11 * (2 / 1000) ** 0.5
        )
