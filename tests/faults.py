"""One fault at one step, for the matrices of both engines."""

import itertools

import pytest

from flipbench.workflow.steps.registry import CLEAN_UP

FAULTS = ("fails before", "fails after", "runs twice", "stopped")
_IN_A_BLOCK = ("next_block", "apply", "measure", "collect")
# The cases of each matrix that `make test` runs. `make test-system` runs the others.
_SAMPLE = {
    ("launch", "runs twice"),
    ("apply", "fails after"),
    ("collect", "stopped"),
    ("restore", "fails before"),
    ("report", "stopped"),
}


def every_fault_at(steps):
    """Returns the mark that gives a test each `step` with each `kind` of fault."""
    cases = [
        pytest.param(*case, marks=() if case in _SAMPLE else pytest.mark.system)
        for case in itertools.product(steps, FAULTS)
    ]
    return pytest.mark.parametrize(("step", "kind"), cases)


class Fault:
    """Strikes once. A step of a block is struck only after a block of trials, so that there is something to lose."""

    def __init__(self, step, kind, error, stop, block_error=None, preparations=1):
        self.step, self.kind, self.error, self.stop = step, kind, error, stop
        self.block_error = block_error or error
        self.preparations = preparations
        self.struck = False
        self.blocks_collected = 0
        self._provoked = step != "retry_block"
        self._measuring = False

    def __call__(self, step, run):
        if step == "measure" and not self._provoked and self.blocks_collected > self.preparations:
            self._provoked = True
            raise self.block_error
        if self.struck or step != self.step or (step in _IN_A_BLOCK and self.blocks_collected <= self.preparations):
            return self._noting(step, run)
        self.struck = True
        if self.kind == "fails before":
            raise self.error
        answer = self._noting(step, run)
        if self.kind == "fails after":
            raise self.error
        if self.kind == "runs twice":
            return self._noting(step, run)
        self.stop()
        return answer

    def check(self, bundle, record):
        """Finished blocks are in the bundle, each once, and the status tells the truth."""
        result, blocks = bundle.result(), [block for block in bundle.evidence().blocks if not block.abandoned]
        assert len(blocks) >= self.blocks_collected
        assert len({(block.kind, block.round, block.arm) for block in blocks}) == len(blocks)
        assert bundle.files.read("report.html")
        assert (result.status, result.cause) == (record.status, record.cause)
        assert [finding for finding in result.findings if finding.code in ("not-restored", "files-left")] == []
        if self.kind == "runs twice" or self.step in CLEAN_UP:
            assert result.status == "completed", result.cause
        if result.status == "completed":
            assert {measurement.trials for measurement in result.measurements} == {1}
        else:
            assert (result.status in ("failed", "cancelled"), bool(result.cause), result.gate) == (True, True, "fail")

    def _noting(self, step, run):
        answer = run()
        waits = answer["wait"] if isinstance(answer, dict) else answer.wait_seconds
        if step == "collect" and self._measuring and not waits:
            self.blocks_collected += 1
        self._measuring = step == "measure" or (self._measuring and bool(waits))
        return answer
