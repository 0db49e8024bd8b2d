import os

import pytest

from tests.doubles import samba
from tests.ontap_bench import BY_ADDRESS, CLIENT, Bench, study_of

pytestmark = [pytest.mark.slow, pytest.mark.system, pytest.mark.alone]


def test_encrypting_a_real_smb_server_makes_1_mib_reads_worse(aws, tmp_path, monkeypatch):
    if reason := samba.missing():
        pytest.skip(reason)
    bench = Bench(aws, tmp_path, samba.SambaOntap)
    with bench.ontap as ontap:
        monkeypatch.setenv("PATH", f"{ontap.fio_folder()}:{os.environ['PATH']}")
        bench.put_secret()
        bench.clients.client = CLIENT.model_copy(update={"address": "127.0.0.1"})
        bench.clients.connect, before = lambda mount: ontap.remount(), ontap.configuration()
        context = bench.run(
            study_of(
                BY_ADDRESS | {"protocol": "smb", "share": "bench", "smb_secret": "flipbench/smb-user"},
                {"ontap.smb_encryption": False},
                {"ontap.smb_encryption": True},
                # The file stays in the server's page cache, so that the disk's noise is not measured.
                workloads=[
                    {"rw": "read", "bs": "1m", "size": "32m", "ioengine": "psync", "direct": 0, "invalidate": 0}
                ],
                trial={"runtime": "700ms", "ramp": "300ms"},
                stop={"max_rounds": 16, "precision": "30%"},
            )
        )
        assert (context.record.status, context.record.cause) == ("completed", None)
        assert ontap.configuration() == before
    [comparison] = context.bundle.result().comparisons
    print(f"{comparison.change:+.1%} {comparison.interval} in {comparison.rounds} rounds")
    assert comparison.verdict == "worse"
    for block in filter(lambda block: block.counts, context.bundle.evidence().blocks):
        wanted = {"a": "unencrypted", "b": "encrypted"}[block.arm]
        assert f"a new session from 127.0.0.1 is {wanted}" in block.proofs[0].evidence
