import gzip
import os
import random

from flipbench.results.imported import fio_files
from tests.results.imported.samples import normal


def outcomes(*paths):
    files = fio_files.read_paths(map(str, paths))
    return {os.path.basename(file.name): len(file.output.runs) or file.output.faults[0] for file in files}


def test_a_folder_is_read_by_content_and_each_bad_file_is_named(data):
    packed = gzip.compress(normal().encode())
    (data / "deep").mkdir()
    for name, content in {
        "deep/a.json": packed,
        "cut.gz": packed[:-20],
        "b.zip": b"PK\x03\x04",
        ".DS_Store": b"",
    }.items():
        (data / name).write_bytes(content)
    os.mkfifo(data / "pipe")
    (data / "loop").symlink_to(data)
    found = outcomes(data)
    assert found.keys() == {"a.json", "cut.gz", "b.zip", "pipe", "loop"}
    assert found["a.json"] == 1
    assert "cut off" in found["cut.gz"]
    assert "Unpack it" in found["b.zip"]


def test_a_file_over_the_limit_is_refused_packed_or_not(data):
    with (data / "plain").open("wb") as file:
        file.truncate(fio_files.MAX_BYTES + 1)
    (data / "packed").write_bytes(gzip.compress(bytes(2**24)) * 1000)
    assert all("256 MiB" in reason for reason in outcomes(data / "plain", data / "packed").values())


def test_a_gzip_file_that_admits_to_being_too_large_is_not_unpacked(data, monkeypatch):
    packed = gzip.compress(random.Random(1).randbytes(2**19))
    (data / "large").write_bytes(packed[:-4] + (fio_files.MAX_BYTES + 1).to_bytes(4, "little"))
    monkeypatch.delattr(gzip, "GzipFile")
    assert "256 MiB" in outcomes(data / "large")["large"]
