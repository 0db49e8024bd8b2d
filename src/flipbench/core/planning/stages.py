"""The stages of a phase. The schedule runs them, and the same ones are summed for `plan` and for the time left."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from flipbench.core.formats.trials import BlockKind, Timing
from flipbench.core.planning import blocks, looks
from flipbench.core.planning.blocks import Block, TimeCase
from flipbench.core.planning.capacity import MIN_SEARCH_TRIALS, SEARCH_BUDGET
from flipbench.core.planning.long_trials import MAX_LONG_TRIALS, covers_a_minute, has_long_trial, long_timing
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.resumption import Course

# By arm, the workloads to run.
Wanted = dict[int, set[int]]


@dataclass
class Stage:
    """Rounds of one kind, each with the same trials."""

    kind: BlockKind
    phase: int
    wanted: Wanted
    rounds: int = 1
    # By workload, where its trials are short ones.
    timings: dict[int, Timing] = field(default_factory=dict)
    # Whether these are the long trials that check that an answer lasts.
    long: bool = False
    # Where rounds share a command, how many the first one can have.
    first_look: int = 0
    # By workload, as in a `Course`.
    command_seconds: dict[int, float] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return "long" if self.long else self.kind

    def block(self, plan: Plan, arm: int, workloads: list[int], round_number: int = 0) -> Block:
        """Returns some of one arm's trials in a round."""
        block = Block(kind=self.kind, phase=self.phase, round=round_number, arm=arm, workloads=workloads)
        block.command_seconds = {n: seconds for n, seconds in self.command_seconds.items() if n in workloads}
        if self.long:
            block.long = True
            block.timings = {workload: long_timing(plan, workload) for workload in workloads}
            block.on_the_minute = all(covers_a_minute(plan, workload, arm) for workload in workloads)
        elif self.kind == "diagnose":
            block.runtime_seconds, block.on_the_minute = blocks.DIAGNOSIS_RUNTIME_SECONDS, True
        else:
            block.timings = {workload: self.timings[workload] for workload in workloads if workload in self.timings}
        return block

    def one_round(self, plan: Plan) -> list[Block]:
        """Returns a round's trials as one block for each arm, which is enough to estimate it."""
        return [self.block(plan, arm, sorted(workloads)) for arm, workloads in self.wanted.items() if workloads]


def by_arm(cells: Iterable[tuple[int, int]]) -> Wanted:
    """Groups (workload, arm) pairs by arm."""
    wanted: Wanted = defaultdict(set)
    for workload, arm in cells:
        wanted[arm].add(workload)
    return dict(wanted)


def planned_courses(plan: Plan) -> dict[int, Course]:
    """Returns the counted rounds that each workload has ahead of it as a study, or its resumption, starts."""
    if plan.resumptions:
        return plan.resumptions[-1].courses
    courses = {}
    for number, workload in enumerate(plan.workloads):
        timing = workload.first_timing
        most = looks.max_rounds(plan, workload, timing)
        least = most if plan.fixed_rounds else looks.first_look(plan, workload, timing)
        courses[number] = Course(arms=set(range(len(plan.arms))), timing=timing, least_rounds=least, most_rounds=most)
    return courses


def opening_stages(plan: Plan, phase: int, courses: Mapping[int, Course], case: TimeCase) -> list[Stage]:
    """Returns the warm-up, and the searches for a capacity."""
    cells = _cells(plan, phase, courses)
    seeking = [cell for cell in cells if plan.workloads[cell[0]].metric == "capacity"]
    searches = case.pick(0 if plan.resumptions else MIN_SEARCH_TRIALS, SEARCH_BUDGET)
    return [
        Stage("warmup", phase, by_arm(cells), plan.warmup_rounds),
        Stage("search", phase, by_arm(seeking), searches),
    ]


def counted_stages(plan: Plan, phase: int, courses: Mapping[int, Course], case: TimeCase) -> list[Stage]:
    """Returns the counted rounds: first those of all workloads, and then those of the ones that go on longer."""
    rounds = {number: case.pick(course.least_rounds, course.most_rounds) for number, course in courses.items()}
    timings = {number: course.timing for number, course in courses.items() if course.timing}
    seconds = {number: course.command_seconds for number, course in courses.items() if course.command_seconds}
    stages, done = [], 0
    for last in sorted(set(rounds.values()) - {0}):
        going_on = {number: course for number, course in courses.items() if rounds[number] >= last}
        first_look = max(min(course.least_rounds for course in going_on.values()) - done, 0)
        wanted = by_arm(_cells(plan, phase, going_on))
        stages.append(
            Stage("counted", phase, wanted, last - done, timings, first_look=first_look, command_seconds=seconds)
        )
        done = last
    return stages


def checking_stages(plan: Plan, phase: int, timings: Mapping[int, Timing | None], case: TimeCase) -> list[Stage]:
    """Returns the long trials, given each workload's timing.

    At best, one workload has one under each arm. At worst, all have them repeated, and short trials then give way to
    full-length ones.
    """
    arms = plan.arms_in(phase)
    checked = [number for number, timing in timings.items() if has_long_trial(plan, number, timing)]
    if case is TimeCase.BEST:
        return [Stage("diagnose", phase, {arm: set(checked[:1]) for arm in arms}, long=True)]
    lengthened = {number for number, timing in timings.items() if timing}
    return [
        Stage("diagnose", phase, {arm: set(checked) for arm in arms}, MAX_LONG_TRIALS, long=True),
        Stage("counted", phase, dict.fromkeys(arms, lengthened), 0 if plan.time_seconds else plan.max_rounds),
    ]


def diagnosis_stage(plan: Plan, phase: int, skipped: set[tuple[int, int]]) -> Stage:
    """Returns the trials that collect server metrics, but for the `skipped` (workload, arm) pairs."""
    arms = [arm for arm in plan.arms_in(phase) if plan.target_of(plan.arms[arm]).has_server_metrics]
    cells = ((workload, arm) for arm in arms for workload in range(len(plan.workloads)))
    wanted = by_arm(cell for cell in cells if cell not in skipped and blocks.can_diagnose(plan, *cell))
    return Stage("diagnose", phase, wanted, blocks.diagnosis_rounds(plan))


def diagnosed_by(plan: Plan, stages: Iterable[Stage]) -> set[tuple[int, int]]:
    """Returns each (workload, arm) whose long trial, in these stages, stands in for its diagnosis."""
    if plan.diagnose_rounds:
        return set()
    long_blocks = (block for stage in stages if stage.long for block in stage.one_round(plan))
    return {(workload, block.arm) for block in long_blocks if block.on_the_minute for workload in block.workloads}


def _cells(plan: Plan, phase: int, courses: Mapping[int, Course]) -> list[tuple[int, int]]:
    arms = plan.arms_in(phase)
    return [(number, arm) for number, course in courses.items() for arm in arms if arm in course.arms]
