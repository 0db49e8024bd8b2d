"""The short loop that does locally what the state machine does on AWS: the same steps, in the same order."""

import contextlib
import logging
from collections.abc import Callable, Iterable

from flipbench.core.errors import FlipbenchError, describe
from flipbench.core.world import World
from flipbench.workflow.steps.context import Context, Outcome
from flipbench.workflow.steps.registry import CLEAN_UP, FORWARD, run_step

_QUEUE_POLL_SECONDS = 0.5
_CLEAN_UP_TRIES = 2
_log = logging.getLogger("flipbench")


class Loop:
    """Runs one study's steps in order, in this process.

    `wait` sleeps for at most some seconds. `queued` is called while another study is in the way.

    `check_cancel` turns a signal that came during the last step into a cancel, before anything more is changed.
    """

    def __init__(
        self,
        world: World,
        study_id: str,
        wait: Callable[[float], None],
        queued: Callable[[], object],
        check_cancel: Callable[[], object] = lambda: None,
    ) -> None:
        self._world, self._id, self._wait, self._queued = world, study_id, wait, queued
        self._check_cancel = check_cancel

    def run(self) -> list[str]:
        try:
            self._forward()
        except Exception as error:
            _log.info("The study failed", exc_info=True)
            # The step may have failed because a signal cut it short, and then the study was cancelled.
            with contextlib.suppress(Exception):
                self._check_cancel()
            return self.clean_up(describe(error))
        return self.clean_up(None)

    def clean_up(self, cause: str | None, steps: Iterable[str] = CLEAN_UP) -> list[str]:
        """Returns what went wrong in the steps that failed."""
        errors = []
        for name in steps:
            for tries in range(1, _CLEAN_UP_TRIES + 1):
                try:
                    self._until_done(name, cause)
                    break
                except Exception as error:
                    _log.info("%s failed", name, exc_info=True)
                    if tries == _CLEAN_UP_TRIES:
                        errors.append(describe(error))
        return errors

    def _forward(self) -> None:
        self._step("accept")
        self._lease()
        for name in ("open_targets", "record_originals", "launch"):
            self._until_done(name)
        while (branch := self._step("next_block").branch) != "finished":
            if branch == "settle":
                self._until_done("settle")
            else:
                self._block()

    def _block(self) -> None:
        try:
            self._until_done("apply")
            self._wait(self._step("measure").wait_seconds)
            self._until_done("collect")
        except FlipbenchError:
            raise
        except Exception as error:
            _log.info("A block failed", exc_info=True)
            self._step("retry_block", describe(error))
            self._until_done("launch")

    def _lease(self) -> None:
        while (branch := self._until_done("lease").branch) != "next":
            if branch == "stuck":
                activity = Context(self._world, self._id).record.progress.activity
                raise FlipbenchError(f"{activity}. Run `flipbench cleanup` to see how to put it back.")
            self._wait(_QUEUE_POLL_SECONDS)
            self._queued()

    def _until_done(self, name: str, cause: str | None = None) -> Outcome:
        while (outcome := self._step(name, cause)).wait_seconds:
            self._wait(outcome.wait_seconds)
        return outcome

    def _step(self, name: str, cause: str | None = None) -> Outcome:
        if name in FORWARD:
            self._check_cancel()
        return run_step(name, Context(self._world, self._id), cause)
