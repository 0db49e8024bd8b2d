"""Which block comes next: files, soak and warm-up, rounds until the questions are answered, long trials, diagnosis."""

from dataclasses import replace
from itertools import groupby
from typing import Literal

from flipbench.core.decision.allowance import Allowance, Kept, Room
from flipbench.core.decision.order import trial_order
from flipbench.core.decision.outstanding import Outstanding
from flipbench.core.decision.tally import Tally
from flipbench.core.formats.trials import BlockSummary
from flipbench.core.models import StoredModel
from flipbench.core.planning import blocks, looks, stages, turns
from flipbench.core.planning.blocks import Block, TimeCase
from flipbench.core.planning.extent import rest_seconds
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.resumption import Course
from flipbench.core.planning.stages import Stage

_UNLIMITED = Allowance()


class BlockSchedule(StoredModel):
    tally: Tally
    phase: int = 0
    stage: Literal["start", "warmup", "counted", "long", "diagnose", "finished"] = "start"
    # The last counted round that has begun, and how many rounds of each other stage have.
    round: int = 0
    other_rounds: dict[str, int] = {}
    # What is left of the rounds that have begun. Its first block is the one to run.
    queue: list[Block] = []
    # The most of them that the next command may have, if the study cannot pay for more.
    most_blocks: int | None = None
    # The counted rounds that follow the queue, as of the last look.
    courses: dict[int, Course] = {}
    # Each (workload, arm) whose long trial gave it server metrics.
    diagnosed: set[tuple[int, int]] = set()
    kept: Kept = Kept()
    trials_done: int = 0
    commands_done: int = 0
    fio_runs_done: int = 0

    def next_block(self, plan: Plan, allowance: Allowance = _UNLIMITED) -> Block | None:
        """Returns the same block until `record` is called, and None when the study is over."""
        while not self.queue and self.stage != "finished":
            self._advance(plan, allowance)
        return self.queue[0] if self.queue else None

    def command(self, plan: Plan) -> list[Block]:
        """Returns the next block, and those after it that go to the clients with it."""
        return turns.first_command(plan, self.queue)[: self.most_blocks]

    def record(self, plan: Plan, summary: BlockSummary) -> None:
        """Takes in the results of the next block, or of its whole command."""
        first = self.queue.pop(0)
        trials = len(first.workloads)
        while trials < len(summary.trials):
            trials += len(self.queue.pop(0).workloads)
        self.trials_done += len(summary.trials)
        self.commands_done += 1
        self.fio_runs_done += len(summary.trials) * plan.arms[first.arm].clients
        for turn in summary.turns():
            self.tally.add(plan, turn)

    def _advance(self, plan: Plan, allowance: Allowance) -> None:
        """Queues the next round of the present stage, or goes on to the next stage."""
        self.tally.close_round(plan)
        if self.stage == "start":
            self.kept = Kept.for_later_phases(plan, self.phase, allowance)
        left = Outstanding(plan, self.tally)
        room = Room.of(plan, allowance, self.kept, self.fio_runs_done, self.commands_done)
        match self.stage:
            case "start":
                self._start(plan, left)
            case "warmup":
                warm_up, _ = stages.opening_stages(plan, self.phase, self.courses, TimeCase.BEST)
                if not self._queue_other(plan, warm_up, 1 if allowance.is_cost_assumed else warm_up.rounds):
                    self.stage = "counted"
            case "counted":
                self.courses = (
                    left.rest_of_pair(self.courses) if self.round % 2 else left.courses(self.phase, self.round)
                )
                if not self._queue_counted(plan, left, self.courses, room):
                    self.stage, self.courses = "long", {}
            case "long":
                self._advance_long(plan, left, room)
            case _:
                diagnosis = stages.diagnosis_stage(plan, self.phase, left.undiagnosed() | self.diagnosed)
                if not (room.fits(replace(diagnosis, rounds=1)) and self._queue_other(plan, diagnosis)):
                    self._next_phase(plan)

    def _start(self, plan: Plan, left: Outstanding) -> None:
        self.round, self.other_rounds = plan.rounds_done_before(self.phase), {}
        self.courses = left.courses(self.phase, self.round)
        if plan.resumptions and not (self.courses or left.long_trials(self.phase)):
            self._next_phase(plan)
        else:
            self.queue = blocks.preparing_blocks(plan, self.phase) + blocks.soaking_blocks(plan, self.phase)
            self.stage = "warmup"

    def _next_phase(self, plan: Plan) -> None:
        if self.phase + 1 < plan.phases:
            self.phase, self.stage, self.courses = self.phase + 1, "start", {}
        else:
            self.stage = "finished"

    def _advance_long(self, plan: Plan, left: Outstanding, room: Room) -> None:
        """Queues long trials, or the full-length rounds of a workload whose short trials they overturned."""
        checks = Stage("diagnose", self.phase, left.long_trials(self.phase), rounds=1, long=True)
        if checks.wanted and room.fits(checks):
            self._queue_other(plan, checks)
            self.diagnosed |= stages.diagnosed_by(plan, [checks])
            return
        # Rounds that start again begin with a whole mirrored pair.
        self.round += self.round % 2
        courses = left.courses(self.phase, self.round)
        lengthened = {
            n: course for n, course in courses.items() if course.timing != self.tally.workloads[n].mode.timing
        }
        if lengthened and room.fits(stages.counted_stages(plan, self.phase, lengthened, TimeCase.BEST)[0]):
            self.courses = lengthened
            self._queue_rounds(plan, _counted_stage(plan, self.phase, lengthened, 1), self.round)
            self.stage = "counted"
        else:
            self.stage = "diagnose"

    def _queue_counted(self, plan: Plan, left: Outstanding, courses: dict[int, Course], room: Room) -> bool:
        """Queues a search trial or the rounds of the next command. Returns False if none is wanted, or none fits."""
        if not courses:
            return False
        stage = _counted_stage(plan, self.phase, courses, 1)
        modes = [workload.mode for workload in self.tally.workloads]
        searching = stages.by_arm(
            (w, arm) for arm, own in stage.wanted.items() for w in own if modes[w].is_searching(arm)
        )
        if searching:
            search = Stage("search", self.phase, searching)
            return self._may_count(left, search, room) and self._queue_other(plan, search)
        most = min(course.most_rounds for course in courses.values())
        may_share = plan.rig.remote and not room.allowance.is_cost_assumed
        together = turns.rounds_per_command(plan, stage.one_round(plan)) if may_share else 1
        # A whole pair must fit, though each of its rounds may be a command of its own.
        rounds, done = min(2 - self.round % 2, most), self.round - plan.rounds_done_before(self.phase)
        if together > 1:
            rounds = min(self._next_shared_look(plan, courses) - self.round, most, max(together, rounds))
        while rounds > 2 and not self._may_count(left, replace(stage, rounds=rounds), room):
            rounds -= 2
        ends_a_pair = done > 1 and done % 2 == 1
        if rounds <= 2 and not ends_a_pair and not self._may_count(left, replace(stage, rounds=rounds), room):
            if done:
                return False
            # However short the time, a study gives figures.
            rounds = 1
        self._queue_rounds(plan, replace(stage, rounds=min(rounds, together)), self.round)
        return True

    def _next_shared_look(self, plan: Plan, courses: dict[int, Course]) -> int:
        """Returns the round with which a command of several rounds ends."""
        for number, course in courses.items():
            mode = self.tally.workloads[number].mode
            # The first pair of short trials shows whether they have enough I/Os.
            if course.timing and (course.timing != mode.timing or self.round < mode.started_after + 2):
                return self.round + 2 - self.round % 2
        first_look = self.round + min(course.least_rounds for course in courses.values())
        return max(looks.next_shared_look(self.round - plan.rounds_done_before(self.phase)), first_look)

    def _may_count(self, left: Outstanding, stage: Stage, room: Room) -> bool:
        """Returns whether some rounds fit, and leave room for what follows them."""
        plan = room.plan
        required = self.round < looks.USUAL_ROUNDS or (plan.fixed_rounds and plan.keeps_to_plan)
        if required and not plan.time_seconds:
            return True
        checks = Stage("diagnose", self.phase, left.long_trials(self.phase), long=True)
        # A first verdict comes before its check.
        due = (each for each in left.judged if each.question.last_phase(plan) <= self.phase)
        has_verdicts = all(each.judgement.reason != "too-few-rounds" for each in due)
        if not room.has_time_for(stage, checks if has_verdicts else None):
            return False
        diagnosis = stages.diagnosis_stage(plan, self.phase, left.undiagnosed() | stages.diagnosed_by(plan, [checks]))
        # No room is kept for what could not run anyway.
        after = [checks, diagnosis]
        return required or room.is_safe([stage, *after]) or (not room.is_safe(after) and room.is_safe([stage]))

    def _queue_other(self, plan: Plan, stage: Stage, together: int = 1) -> bool:
        """Queues the next round of a stage that does not count, or up to `together`. Returns False if it is over."""
        done = self.other_rounds.get(stage.name, 0)
        repeats = stage.long or stage.kind == "search"
        if not stage.wanted or (done >= stage.rounds and not repeats):
            return False
        rounds = 1 if together == 1 else min(together - done, turns.rounds_per_command(plan, stage.one_round(plan)))
        self.other_rounds[stage.name] = done + rounds
        self._queue_rounds(plan, replace(stage, rounds=rounds), done)
        return True

    def _queue_rounds(self, plan: Plan, stage: Stage, done: int) -> None:
        """Queues a stage's rounds, numbered on from `done`: a block for each run of trials under one arm."""
        for number in range(done + 1, done + stage.rounds + 1):
            start = len(self.queue)
            order = trial_order(plan, self.phase, stage.kind, number, stage.wanted)
            for arm, trials in groupby(order, lambda trial: trial[0]):
                block = stage.block(plan, arm, [workload for _, workload in trials], number)
                for workload in block.workloads:
                    mode = self.tally.workloads[workload].mode
                    if rate := mode.rate(arm, number if stage.kind == "counted" else 0):
                        block.rates[workload] = rate
                    if jobs := mode.job_count(arm, rate):
                        block.job_counts[workload] = jobs
                self.queue += blocks.split(plan, block)
            if stage.kind == "counted" and number > plan.rounds_done_before(self.phase) + 1:
                self.queue[start].rest_seconds = rest_seconds(plan, stage)
        if stage.kind == "counted":
            self.round += stage.rounds
            self.courses = {number: course.after(stage.rounds) for number, course in self.courses.items()}


def _counted_stage(plan: Plan, phase: int, courses: dict[int, Course], rounds: int) -> Stage:
    """Returns rounds of all these workloads."""
    return replace(stages.counted_stages(plan, phase, courses, TimeCase.BEST)[0], rounds=rounds)
