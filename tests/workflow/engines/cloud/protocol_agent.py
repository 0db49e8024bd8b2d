"""A DirectAgent whose clients report the settings that they were given, and log in to ONTAP's LUNs and namespaces."""

import json

from tests.workflow.engines.cloud.direct_agent import DirectAgent, fetch_task, hand_in


class ProtocolAgent(DirectAgent):
    def hand_in(self, invocation, files):
        task, report = fetch_task(self.cloud, invocation), json.loads(files["report.json"])
        live = dict(task["settings"])
        for mount in task["mounts"][invocation.node]:
            ontap = self.cloud.ontap_of(mount)
            if mount["kind"] in ("iscsi", "nvme") and task["action"] == "run":
                live |= ontap.san.log_in(mount, task["settings"])
            if task["action"] == "run":
                live |= self.cloud.lustre.seen_by_client(mount)
            if mount["kind"] == "nfs":
                offered = ontap.nfs[ontap.svm["name"]]["transport"]["tcp_max_transfer_size"]
                live = {"nfs.rsize": offered, "nfs.wsize": offered} | live
        for when in report.keys() & {"before", "after"}:
            report[when] |= live
        hand_in(self.cloud, invocation, files | {"report.json": json.dumps(report)})
