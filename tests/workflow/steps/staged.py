"""A study on AWS, already played from figures, for running one step against: its bundle is a folder."""

import dataclasses

from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.decision.tally import Tally
from flipbench.core.state.records import Record
from flipbench.core.world import Stack, World
from flipbench.results.bundle import layout
from flipbench.results.bundle.folder import Folder
from flipbench.workflow.engines.cloud.services import cloud_world
from flipbench.workflow.engines.local.services import LocalServices
from flipbench.workflow.engines.local.sqlite import SqliteTable
from flipbench.workflow.steps.context import Context, RunState
from tests.core.diagnosis.cases import START


class Staged:
    def __init__(self, folder, evidence, local=False):
        self.now, self.evidence = START, evidence
        table = SqliteTable(folder / "state.sqlite")
        if local:
            self.world = World(table, None, Folder, None, None, None, lambda: self.now, LocalServices())
        else:
            stack = Stack(**{field.name: "flipbench" for field in dataclasses.fields(Stack)} | {"max_running": "10"})
            self.world = cloud_world(table, None, Folder, None, stack, lambda: self.now)
        times = {"created_at": START, "started_at": START, "deadline_at": START + 1e6}
        context, plan = self.context(), evidence.plan
        context.index.add(Record(id="1", name="t", series="t", bundle=str(folder / "bundle"), **times), None)
        context.index.keep("1", "rig", plan.rig.model_dump_json())
        context.index.keep("1", "inventory", evidence.inventory.model_dump_json())
        context.bundle.begin({layout.RECORD: context.record.model_dump_json()})
        context.bundle.write(layout.PLAN, plan)
        context.bundle.write(layout.PROGRESS, RunState(schedule=BlockSchedule(tally=Tally.of(plan))))

    def context(self):
        return Context(self.world, "1")

    def play(self, blocks):
        """Ends these blocks, and moves the clock to the end of the last."""
        context = self.context()
        for block in blocks:
            context.bundle.write_block(block)
            context.run_state.sequence = int(block.name)
            self.now = block.trials[-1].ended_at if block.trials else self.now
        context.save_run_state()
