import pytest

from flipbench.core.decision.gate import fails_gate
from flipbench.core.formats.findings import new_finding
from flipbench.core.formats.results import ArmFacts, Comparison, Expectation, Measurement, Regression, Result
from flipbench.results.report.gate import gate_sentence
from flipbench.results.report.sentences import answer


def study(**fields):
    result = Result(id="1", name="n", status="completed", gate="pass", bundle="", margin=0.05).model_copy(update=fields)
    result.gate = "fail" if fails_gate(result) else "pass"
    return result


def compared(verdict, change):
    sides = {"workload": "w", "baseline": "a", "arm": "b", "metric": "iops"}
    return {"comparisons": [Comparison(**sides, change=change, interval=None, rounds=4, verdict=verdict)]}


def measured(**fields):
    return {"measurements": [Measurement(**{"workload": "w", "arm": "a", "trials": 4, "metric": "iops"} | fields)]}


def expected(verdict):
    return measured(expectations=[Expectation(metric="iops", bound="> 1", value=1, interval=None, verdict=verdict)])


REGRESSION = Regression(workload="w", arm="a", metric="iops", change=-0.2, message="")
STRICT = "one verdict is undecided, which only --strict fails"


@pytest.mark.parametrize(
    ("fields", "sentence"),
    [
        ({"status": "cancelled"}, "failed: the study did not complete"),
        (compared("worse", -0.2), "failed: one comparison is worse by more than the 5% margin"),
        (
            compared("invalid", None) | expected("missed"),
            "failed: one comparison is invalid; one expectation is missed",
        ),
        ({"regressions": [REGRESSION] * 2}, "failed: two figures are worse than usual for the series"),
        (measured(trials=0, failed_trials=1), "failed: every trial with some arm failed, for one workload"),
        (measured(findings=[new_finding("setting-not-proved", "No.")]), "failed: a setting was not proved"),
        (compared("same", 0.01), "passed: nothing was shown to be worse"),
        (compared("worse", -0.04), "passed: what is worse is estimated to be within the 5% margin"),
        (compared("undecided", -0.2), f"passed: nothing was shown to be worse; {STRICT}"),
        (expected("undecided"), f"passed: no expectation was missed; {STRICT}"),
        (measured(), "passed: the study completed, and had no comparison or expectation to fail"),
    ],
)
def test_the_gate_gives_its_reasons(fields, sentence):
    assert gate_sentence(study(**fields)) == f"The gate {sentence}."


def test_imported_runs_with_nothing_in_common_say_so():
    assert gate_sentence(study().model_copy(update={"gate": "fail"})) == "The gate failed: nothing could be compared."


def test_an_arm_whose_trials_failed_did_run():
    measurements = [
        Measurement(workload="w", arm=arm, metric="iops", trials=good, failed_trials=failed)
        for arm, good, failed in (("a", 2, 0), ("b", 0, 2), ("c", 0, 0))
    ]
    sentences = answer(study(arms=[ArmFacts(name=name) for name in "abc"], measurements=measurements))
    assert "The arm 'c' never ran a counted trial, so nothing is known of it." in sentences
