"""`resume` with real fio. One round cannot show its own noise, so it is always undecided."""

import json

from flipbench import read_result

CAPPED = [{"name": "a", "fio": {"rate_iops": 400}}, {"name": "b", "fio": {"rate_iops": 100}}]


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_resumed_study_adds_its_rounds_to_the_first_and_leaves_that_bundle_whole(
    flipbench, study_file, tmp_path, data
):
    flipbench("run", study_file(arms=CAPPED, stop={"rounds": 1}), "--out", "first")
    first, before = read_result(tmp_path / "first"), files_of(tmp_path / "first")

    done = flipbench("resume", first.id, "--rounds", 2, "--json")

    second = json.loads(done.stdout)
    assert (done.returncode, second["resumes"], second["comparisons"][0]["rounds"]) == (0, first.id, 3)
    assert (files_of(tmp_path / "first"), list(data.iterdir())) == (before, [])
    history = json.loads(flipbench("history", "test", "--json").stdout)
    assert {point["study"] for line in history["lines"] for point in line["points"]} == {first.id}
    again = flipbench("resume", "first")
    assert (again.returncode != 0, f"has been resumed as {second['id']}" in again.stderr) == (True, True)
