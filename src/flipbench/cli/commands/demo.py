from pathlib import Path

import click

from flipbench.cli import options


@click.command("demo")
@options.out
@options.as_json
def command(out: Path | None, as_json: bool) -> int:
    """Measure what fsync costs on this machine, in under 30 s."""
    from flipbench.cli.running import conclude, local_engine, run_watched
    from flipbench.core.study.model import Study

    engine = local_engine()
    # Not the temporary folder, which is often in memory.
    folder = engine.home / "demo"
    folder.mkdir(exist_ok=True)
    study = {
        "name": "demo",
        "target": {"kind": "directory", "path": str(folder)},
        "arms": [{"name": "plain"}, {"name": "synced", "fio": {"fsync": 1}}],
        "workloads": [{"rw": "randwrite", "bs": "4k", "size": "16m"}],
        "trial": {"runtime": "500ms", "ramp": "0s"},
        "stop": {"max_rounds": 12},
    }
    click.echo(f"What does an fsync after every 4 KiB write cost in {folder}?", err=True)
    return conclude(run_watched(engine, engine.submit(Study.parse(study), out)), as_json)
