"""Studies with `clients: local` on the guest's real NFS mounts. They take too long for CI."""

import pytest

from tests.runner.guest import boot
from tests.runner.guest.test_real_studies import check_proved_and_reported

pytestmark = pytest.mark.timeout(boot.TIMEOUT_SECONDS + 120)


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    return boot.shared(tmp_path_factory, "long_cases", disks=["servers"])


def test_nconnect_is_flipped_proved_and_reported_and_opens_that_many_connections(guest):
    seen = guest("nfs_study")
    check_proved_and_reported(seen, "nfs.nconnect", [1, 4], "nfs4")
    assert (1 in seen["connections"], max(seen["connections"])) == (True, 4)


def test_after_kill_9_the_next_command_removes_the_files_and_the_mount(guest):
    seen = guest("killed_study")
    assert (len(seen["killed"]["mounts"]), len(seen["killed"]["left"])) == (1, 2)
    assert "was left unfinished, and has been cleaned up" in seen["next"]["said"]
    assert (seen["next"]["mounts"], seen["next"]["left"]) == ([], [])


def test_ctrl_c_takes_away_the_mount_of_a_server_that_hangs_and_cleanup_removes_the_files_later(guest):
    interrupted, cleanup = guest("study_of_a_server_that_hangs").values()
    assert interrupted["mounts"] == []
    assert [path.startswith("/srv/") for path in interrupted["left"]] == [True]
    assert "could not be removed" in interrupted["said"]
    assert (cleanup["code"], cleanup["mounts"], cleanup["left"]) == (0, [], [])
