"""Drawn studies, run with real fio on the test storage. `make bench ONLY=truth` runs many more."""

import pytest

from benchmarks import truth

pytestmark = pytest.mark.alone


def test_drawn_studies_say_nothing_that_the_truth_contradicts(tmp_path, storage_shim):
    outcomes = list(truth.run_all(range(8), True, tmp_path, storage_shim))

    assert {o.study.seed: o.wrong + o.missed_intervals for o in outcomes if o.wrong or o.missed_intervals} == {}
    # `undecided` is never wrong, so it must not be all that they say.
    assert {"worse", "met", "missed"} <= {verdict for outcome in outcomes for verdict in outcome.verdicts}
