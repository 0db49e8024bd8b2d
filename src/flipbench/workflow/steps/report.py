"""Report: builds the result from the bundle, writes it there with the HTML report, and adds it to its series."""

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.decision.gate import fails_gate
from flipbench.core.state.records import Record
from flipbench.results.bundle import layout
from flipbench.results.bundle.result import build_result
from flipbench.results.history.entries import entry_of
from flipbench.results.history.regressions import add_drops
from flipbench.results.history.series import SeriesStore
from flipbench.results.report.gate import has_expectations
from flipbench.results.report.html import render_html
from flipbench.results.report.sentences import lead_sentence
from flipbench.workflow.steps.context import DONE, Context, Outcome
from flipbench.workflow.steps.ending import concluded
from flipbench.workflow.steps.leftovers import files_left, not_cleaned_up


def report(context: Context) -> Outcome:
    bundle, record = context.bundle, concluded(context)
    inventory = context.inventory.model_copy(deep=True)
    inventory.not_restored = not_cleaned_up(context)
    inventory.findings += files_left(context)
    bundle.begin({layout.INVENTORY: inventory.model_dump_json()})
    evidence = bundle.evidence()
    _fail_if_nothing_worked(record, evidence)
    result = build_result(record, evidence)
    series = SeriesStore(context.world.table, record.series)
    if evidence.plan:
        add_drops(result, evidence.plan, series)
        result.gate = "fail" if fails_gate(result) else "pass"
    bundle.write(layout.RECORD, record.model_copy(update={"wake_token": None}))
    bundle.write(layout.RESULT, result, indent=1)
    bundle.files.write({layout.REPORT: render_html(result, evidence, bundle).encode()})
    if evidence.plan:
        series.put(entry_of(result, evidence.plan))
    context.update(
        reported=True,
        gate=result.gate,
        has_expectations=has_expectations(result),
        answer=lead_sentence(result),
        cause=record.cause,
        finished_at=record.finished_at,
    )
    return DONE


def _fail_if_nothing_worked(record: Record, evidence: Evidence) -> None:
    trials = [trial for block in evidence.blocks if block.counts for trial in block.trials]
    if record.status == "completed" and trials and all(trial.failure for trial in trials):
        first = next(trial.failure for trial in trials if trial.failure)
        record.status, record.cause = "failed", f"Every trial failed. {first.message} {first.remedy}"
