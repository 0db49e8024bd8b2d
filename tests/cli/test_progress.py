from flipbench.cli.progress import live_progress
from flipbench.core.state.records import Progress


def test_one_trial_is_counted_in_the_singular(capsys):
    with live_progress() as show:
        show(Progress(activity="Round 1", trials_done=1))
    assert capsys.readouterr().err == "Round 1, 1 trial done\n"
