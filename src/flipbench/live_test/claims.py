"""What a finished study must show. Each function returns what it saw, or raises FlipbenchError with what is wrong."""

from dataclasses import dataclass

from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.results import Result
from flipbench.core.formats.server_metrics import ServerMetrics
from flipbench.core.pricing.estimate import items_needed
from flipbench.core.pricing.rates import Rates
from flipbench.results.bundle import layout
from flipbench.results.bundle.layout import Bundle

_PLANTED_CHANGE, _TOLERANCE = -0.2, 0.02


@dataclass(frozen=True)
class FinishedStudy:
    result: Result
    # Fetched through the API.
    bundle: Bundle


def measured(study: FinishedStudy) -> str:
    """Every arm ran its trials, and every setting was proved on the live connection."""
    for measurement in study.result.measurements:
        if measurement.failed_trials or not measurement.trials:
            said = " ".join(finding.message for finding in measurement.findings)
            raise FlipbenchError(f"Arm {measurement.arm} lacks trials. {said}")
    proofs = [proof for block in study.bundle.blocks() for proof in block.proofs]
    if unproved := [proof for proof in proofs if not proof.proved]:
        raise FlipbenchError(f"{unproved[0].setting} was not {unproved[0].wanted}: {unproved[0].evidence}")
    trials = sum(measurement.trials for measurement in study.result.measurements)
    return f"{trials} trials ran" + (f", with {len(proofs)} proofs of their settings." if proofs else ".")


def planted_effect(study: FinishedStudy) -> str:
    (found,) = (comparison for comparison in study.result.comparisons if comparison.arm == "slow")
    change = "no figure" if found.change is None else f"{found.change:+.1%}"
    if found.verdict != "worse" or found.change is None or abs(found.change - _PLANTED_CHANGE) > _TOLERANCE:
        raise FlipbenchError(f"The verdict is {found.verdict}, with {change}. The truth is {_PLANTED_CHANGE:+.0%}.")
    return f"The verdict is worse, with {change}."


def cloudwatch_figures(study: FinishedStudy) -> str:
    metrics = study.bundle.read(layout.SERVER_METRICS, ServerMetrics) or ServerMetrics()
    if lacking := [measurement.arm for measurement in study.result.measurements if not measurement.server]:
        raise FlipbenchError(f"There are none for {', '.join(lacking)}. {' '.join(metrics.errors.values())}")
    return f"{len(metrics.series)} series came, and every arm has figures."


def real_prices(study: FinishedStudy) -> str:
    evidence = study.bundle.evidence()
    prices = evidence.inventory.prices
    if not (evidence.plan and prices and prices.listed):
        raise FlipbenchError("The Price List gave no price, so the built-in table was used.")
    asked = [name for name, item in items_needed(Rates(evidence.plan, evidence.inventory)).items() if item.query]
    if lacking := sorted({*asked} - {*prices.listed}):
        raise FlipbenchError(f"The Price List gave no single price for {', '.join(lacking)}.")
    return ", ".join(f"{name} {prices.usd[name]:g}" for name in sorted(prices.listed)) + " USD."


def report_drawn(study: FinishedStudy) -> str:
    report = (study.bundle.files.read(layout.REPORT) or b"").decode()
    if study.result.name not in report or "<svg" not in report:
        raise FlipbenchError("The report is missing, or has no chart.")
    return "It was downloaded, and has its charts."
