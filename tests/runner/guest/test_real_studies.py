"""A whole study with `clients: local`, from the command line to the report, on a real mount of Samba."""

import base64
import io
import tempfile
import zipfile
from pathlib import Path

from benchmarks.laws import checks
from flipbench.core.formats.results import Result
from flipbench.results.bundle.bundles import open_bundle
from tests.runner.guest.test_real_mounts import guest, pytestmark

__all__ = ["guest", "pytestmark"]


def check_proved_and_reported(seen, setting, values, filesystem):
    result = seen["result"]
    assert (seen["code"], result["status"]) == (0, "completed"), seen["said"]
    assert [measurement["trials"] for measurement in result["measurements"]] == [2, 2]
    assert result["comparisons"][0]["verdict"] != "invalid"
    assert [arm["environment"]["filesystem"] for arm in result["arms"]] == [filesystem] * 2
    proofs = {(each["setting"], each["wanted"], each["proved"]) for block in seen["blocks"] for each in block["proofs"]}
    assert proofs == {(setting, value, True) for value in values}
    assert all(arm["name"] in text for arm in result["arms"] for text in (seen["said"], seen["report"]))
    assert "in the live connection of the client" in seen["report"]
    assert (seen["mounts"], seen["left"], seen["password_in"]) == ([], [], ["smb-user.json"])
    assert broken_laws(seen) == []


def broken_laws(seen):
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(io.BytesIO(base64.b64decode(seen["bundle"]))).extractall(folder)
        result, bundle = Result.model_validate(seen["result"]), open_bundle(Path(folder))
        return [*checks.swapping_inverts(result, bundle), *checks.everything_agrees(result, bundle)]


def test_smb_encryption_is_flipped_proved_and_reported_and_nothing_is_left(guest):
    seen = guest("smb_study")
    check_proved_and_reported(seen, "smb.encryption", [False, True], "cifs")
    plain, encrypted = (arm["environment"].get("cipher") for arm in seen["result"]["arms"])
    assert (plain, encrypted[:4]) == (None, "AES-")
