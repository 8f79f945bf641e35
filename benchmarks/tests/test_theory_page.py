from benchmarks.theory.fixed_scale import report_matched_priors
from benchmarks.theory.page import PageContext, format_estimate


def test_format_estimate_rounds_to_precision_of_error():
    assert format_estimate(-0.48972, 0.0023) == "−0.4897 ± 0.0023"
    assert format_estimate(18.44, 4.2) == "18 ± 4"


def test_report_matched_priors_writes_table_and_figure(tmp_path):
    text = report_matched_priors(PageContext(tmp_path, effort=0))
    rows = [line.split(" | ") for line in text.splitlines() if line.startswith("|")]
    assert len(rows) == 5 and {len(row) for row in rows} == {8}
    assert "(figures/theory-matched.png)" in text
    assert (tmp_path / "figures" / "theory-matched.png").stat().st_size > 0
