"""What a client reports of its mount reaches the result, which is where history takes its marks from."""

from tests.core.diagnosis.cases import diagnosed


def test_the_mount_and_the_network_card_are_recorded_and_what_was_not_learned_is_left_out():
    reported = {"mount_options": "rw,noatime", "disk.scheduler": "bfq", "read_ahead_bytes": 131072, "rss": "off"}
    result = diagnosed(lambda *_: 1000, connection=reported | {"device": None})
    assert result.arms[0].environment == {
        "mount options": "rw,noatime",
        "scheduler": "bfq",
        "read-ahead": "128 KiB",
        "RSS": "off",
    }
