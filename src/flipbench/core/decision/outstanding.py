"""What a study has left to run: the rounds that its questions want, and the long trials that check their answers."""

from collections import defaultdict
from functools import cached_property

from flipbench.core.decision import stopping
from flipbench.core.decision.question import Question
from flipbench.core.decision.tally import Judged, Tally
from flipbench.core.formats.trials import Timing
from flipbench.core.planning import looks
from flipbench.core.planning.long_trials import has_long_trial
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.resumption import Course
from flipbench.core.planning.stages import Wanted, by_arm

# The earlier side of a comparison across phases cannot see the later, so it runs a fixed count.
_EARLIER_SIDE_ROUNDS = 8


class Outstanding:
    """The judgements of a tally's closed rounds, and the work that follows from them."""

    def __init__(self, plan: Plan, tally: Tally) -> None:
        self._plan, self._tally = plan, tally

    @cached_property
    def judged(self) -> list[Judged]:
        return self._tally.judge(self._plan)

    def change(self, judged: Judged) -> float | None:
        """Returns the change that a comparison shows, in the live status and in the result."""
        question, judgement, _ = judged
        if judgement.verdict == "worse" and self._tally.workloads[question.workload].mode.carries_nothing(question.arm):
            return -1
        # Beside a lower bound, the true change could have either sign.
        if judgement.estimate is None or (judgement.is_open_ended and judgement.verdict not in ("better", "worse")):
            return None
        return judgement.estimate.ratio - 1

    @cached_property
    def _by_workload(self) -> dict[int, list[Judged]]:
        by_workload = defaultdict(list)
        for each in self.judged:
            by_workload[each.question.workload].append(each)
        return by_workload

    def courses(self, phase: int, round_number: int) -> dict[int, Course]:
        """Returns, by workload, the counted rounds that a phase wants after that round."""
        found = {number: self._course(number, phase, round_number) for number in self._by_workload}
        return {number: course for number, course in found.items() if course}

    def _arms_wanted(self, judged: Judged, phase: int, budget: int | None) -> list[int]:
        """Returns the arms of a phase that a question wants more rounds of. With no `budget`, it never gives up."""
        plan, question = self._plan, judged.question
        if not self.is_alive(question):
            return []
        arms = [arm for arm in question.arms if plan.arms[arm].phase == phase]
        exact = plan.fixed_rounds and plan.keeps_to_plan
        wanted = exact or stopping.wants_more(plan, question, judged.judgement, self.first_look(question), budget)
        if question.kind == "unpaired" and wanted and arms:
            (other,) = set(question.arms) - set(arms)
            own_rounds, other_rounds = (question.sample_of(arm).count for arm in (arms[0], other))
            if phase < question.last_phase(plan):
                wanted = own_rounds < max(_EARLIER_SIDE_ROUNDS, other_rounds)
            else:
                # Past this, it is the earlier side's noise that keeps the interval wide.
                wanted = exact or own_rounds < 2 * max(_EARLIER_SIDE_ROUNDS, other_rounds)
        return arms if wanted else []

    def rest_of_pair(self, courses: dict[int, Course]) -> dict[int, Course]:
        """Returns the courses for the second round of a mirrored pair: those of the first, less what was given up."""
        going_on = {}
        for number, course in courses.items():
            alive = filter(self.is_alive, self._tally.workloads[number].questions)
            if course.most_rounds and (arms := course.arms & {arm for question in alive for arm in question.arms}):
                going_on[number] = course.model_copy(update={"arms": arms, "least_rounds": max(course.least_rounds, 1)})
                going_on[number].command_seconds = self.command_seconds(number)
        return going_on

    def could_use_more(self, judged: Judged) -> bool:
        """Returns whether a question would take more rounds, if there were no budget."""
        question = judged.question
        wanted = stopping.wants_more(self._plan, question, judged.judgement, self.first_look(question), None)
        return wanted and self.is_alive(question)

    def first_look(self, question: Question) -> int:
        return self._tally.workloads[question.workload].first_look(self._plan)

    def command_seconds(self, workload: int) -> float | None:
        return self._tally.workloads[workload].command_seconds

    def timings(self) -> dict[int, Timing | None]:
        """Returns, by workload, the timing of its counted trials. None is full length."""
        return {number: workload.mode.timing for number, workload in enumerate(self._tally.workloads)}

    def is_searching(self) -> bool:
        arms = range(len(self._plan.arms))
        return any(workload.mode.is_searching(arm) for workload in self._tally.workloads for arm in arms)

    def has_begun_checking(self, phase: int) -> bool:
        arms = set(self._plan.arms_in(phase))
        return any(arms & workload.long_trials.keys() for workload in self._tally.workloads)

    def is_alive(self, question: Question) -> bool:
        """Returns whether more trials could tell a question anything."""
        mode = self._tally.workloads[question.workload].mode
        return not question.fatal_failure and all(map(mode.can_run, question.arms))

    def long_trials(self, phase: int) -> Wanted:
        """Returns the long trials to run next: the heaviest workload's, any repeats, and all if one overturned."""
        plan, tallies = self._plan, self._tally.workloads
        possible = [n for n, tally in enumerate(tallies) if has_long_trial(plan, n, tally.mode.timing)]
        checked = [number for number, tally in enumerate(tallies) if tally.chosen_for_long_trials]
        if any(each.long_trials and each.long_trials.outcome == "overturns" for each in self.judged):
            checked = possible
        elif not checked and (measured := [number for number in possible if self._is_measured(number)]):
            checked = [self._heaviest(measured)]
        cells = []
        for question, _, found in (each for number in {*checked} & {*possible} for each in self._by_workload[number]):
            needed = 1
            if found and found.outcome == "unconfirmed" and phase == question.last_phase(plan):
                needed = found.trials + 1
            tally = tallies[question.workload]
            for arm in question.arms if self.is_alive(question) else ():
                counted = plan.arms[arm].phase == phase and arm in tally.totals and not tally.mode.is_searching(arm)
                if counted and tally.long_trials.get(arm, 0) < needed:
                    cells.append((question.workload, arm))
        return by_arm(cells)

    def is_unchecked(self) -> bool:
        """Returns whether long trials are still to check the answers."""
        return any(self.long_trials(phase) for phase in range(self._plan.phases))

    def same(self) -> set[tuple[int, int]]:
        """Returns each (workload, arm) that is the same as its baseline, on the same target and clients."""
        arms = self._plan.arms
        return {
            (question.workload, question.arm)
            for question, judgement, _ in self.judged
            if question.kind == "paired" and judgement.answer == "same"
            if len({(arms[a].target, arms[a].fleet, arms[a].clients) for a in question.arms}) == 1
        }

    def undiagnosed(self) -> set[tuple[int, int]]:
        """Returns each (workload, arm) that needs no diagnosis: it was given up, or its baseline explains it."""
        given_up = (question for question, _, _ in self.judged if question.fatal_failure)
        broken = {(question.workload, side.arm) for question in given_up for side in question.sides if side.failures}
        return broken if self._plan.diagnose_rounds else broken | self.same()

    def _course(self, number: int, phase: int, round_number: int) -> Course | None:
        plan, judged, mode = self._plan, self._by_workload[number], self._tally.workloads[number].mode
        workload = plan.workloads[number]
        budget = looks.max_rounds(plan, workload, mode.timing)
        last_round = mode.started_after + budget
        if not plan.keeps_to_plan and mode.started_after <= plan.rounds_done_before(phase):
            course = plan.resumptions[-1].courses.get(number)
            last_round = plan.rounds_done_before(phase) + (course.most_rounds if course else 0)
        elif plan.fixed_rounds and plan.keeps_to_plan and not mode.has_searched_again():
            # A cancel can leave a round unfinished, and a resumption then skips to the next pair.
            asking = (each.question for each in judged if each.question.last_phase(plan) == phase)
            if counts := [question.rounds_run for question in asking if self.is_alive(question)]:
                last_round = round_number + budget - min(counts)
        gives_up = plan.keeps_to_plan and not plan.time_seconds
        arms: set[int] = set()
        for each in judged if round_number < last_round else ():
            arms.update(self._arms_wanted(each, phase, budget if gives_up else None))
        timing = self._next_timing(number, phase, finished=not arms)
        if timing != mode.timing:
            arms = {arm for each in judged if self.is_alive(each.question) for arm in each.question.arms}
            least, most = looks.first_look(plan, workload, timing), looks.max_rounds(plan, workload, timing)
        else:
            rounds_run = max(each.question.rounds_run for each in judged)
            least = max(self._tally.workloads[number].first_look(plan) - rounds_run, 2)
            most = last_round - round_number
        if plan.fixed_rounds and plan.keeps_to_plan:
            least = most
        if not arms:
            return None
        least, seconds = min(least, most), self.command_seconds(number)
        return Course(arms=arms, timing=timing, least_rounds=least, most_rounds=most, command_seconds=seconds)

    def _next_timing(self, number: int, phase: int, finished: bool) -> Timing | None:
        """Returns a workload's next timing. Verdicts count against its trials only once those are all done."""
        mode, judged = self._tally.workloads[number].mode, self._by_workload[number]
        if mode.timing is None:
            return None
        # Starting again drops its long trials, so the others that those call for run first.
        settled = finished and not (self._tally.workloads[number].long_trials and self.long_trials(phase))
        reasons = [each.judgement.reason for each in judged] if settled else []
        return mode.next_timing(self._plan, [each.question for each in judged], reasons).timing

    def _is_measured(self, number: int) -> bool:
        alive = any(self.is_alive(each.question) for each in self._by_workload[number])
        return alive and bool(self._tally.workloads[number].totals)

    def _heaviest(self, numbers: list[int]) -> int:
        """Returns the workload most likely to tire the storage, by its I/Os and bytes. Written bytes count twice."""
        loads = {}
        for number in numbers:
            cells = self._tally.workloads[number].totals.values()
            moved = sum(cell.bytes_per_second() + cell.bytes_per_second("write") for cell in cells)
            loads[number] = (sum(cell.iops for cell in cells), moved)
        most_iops, most_bytes = (max(*figures, 1) for figures in zip(*loads.values(), strict=True))
        return max(numbers, key=lambda number: loads[number][0] / most_iops + loads[number][1] / most_bytes)
