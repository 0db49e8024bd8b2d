import json
import zipfile

from flipbench.support.redaction import redact_files


def test_a_local_studys_archive_has_its_bundle_without_paths_or_hooks(flipbench, study_file, data, tmp_path):
    hooks = {"mode": {"get": "echo a # token=hunter2", "set": "true hunter2"}}
    study = study_file(hooks=hooks, arms=[{"name": "a", "settings": {"hook.mode": "a"}}], stop={"rounds": 1})
    study_id = json.loads(flipbench("run", study, "--json").stdout)["id"]
    assert flipbench("support", study_id).returncode == 0
    with zipfile.ZipFile(tmp_path / f"support-{study_id}.zip") as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    assert json.loads(files["bundle/result.json"])["measurements"][0]["value"] > 0
    assert [name for name, text in files.items() if "hunter2" in text or tmp_path.name in text] == []
    again = flipbench("support", study_id)
    assert (again.returncode, "exists already" in again.stderr) == (2, True)


def test_names_are_hidden_in_keys_in_paths_and_in_json_that_is_held_as_text():
    inner = json.dumps({"token": "AAAA", "target": {"server": "filer7"}})
    files = {
        "history.json": json.dumps(
            [{"input": inner, "i-0123456789abcdef0": "filer7 refused kim@example.com"}]
        ).encode(),
        "faults/i-0123456789abcdef0/kernel.txt": b'File "/var/task/flipbench/aws/sdk.py": filer7 is down',
    }
    hidden = redact_files(files, {})
    assert json.loads(hidden["history.json"]) == [
        {"input": {"token": "hidden", "target": {"server": "host-1"}}, "resource-1": "host-1 refused hidden"}
    ]
    assert hidden["faults/resource-1/kernel.txt"] == b'File "flipbench/aws/sdk.py": host-1 is down'


def test_what_a_hook_printed_is_left_out():
    hidden = redact_files({"originals.json": b'[{"hook.conf": "password = hunter2", "nfs.nconnect": 4}]'}, {})
    assert json.loads(hidden["originals.json"]) == [{"hook.conf": "hidden", "nfs.nconnect": 4}]
    proof = {"setting": "hook.conf", "wanted": "a", "proved": False, "evidence": "read back as hunter2"}
    message = "hook.conf should be a under 'a', but in round 1: read back as x = 1\nhunter2."
    assert b"hunter2" not in redact_files({"a.json": json.dumps([proof, message]).encode()}, {})["a.json"]


def test_a_study_that_was_pasted_into_the_console_as_yaml_is_left_out():
    pasted = "description: For Acme\nlabels: {customer: Acme}"
    events = [{"input": json.dumps(pasted)}, {"parameters": json.dumps({"Payload": {"input": pasted}})}]
    assert b"Acme" not in redact_files({"history.json": json.dumps(events).encode()}, {})["history.json"]
