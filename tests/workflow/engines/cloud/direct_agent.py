"""An SSM agent that calls the real runner in this process, with folders as mounts.

It leaves out the document's script and keeps the table and the bucket in memory: for tests that run many studies.
"""

import io
import json
import threading
import zipfile

from flipbench_runner.task import run_task
from tests.doubles.folder_mounts import folder_of
from tests.doubles.memory import MemoryDynamoDb, MemoryS3


class DirectAgent:
    def __init__(self, cloud, folder):
        self.cloud, self.folder = cloud, folder
        self.on_connect = lambda node, mount: None
        cloud.aws.add(MemoryDynamoDb())
        cloud.aws.add(MemoryS3())

    def start(self, invocation):
        node, task = invocation.node, fetch_task(self.cloud, invocation)
        if task["action"] == "remove":
            # The runner leaves a bucket's keys to the service.
            task["mounts"][node] = [mount for mount in task["mounts"][node] if mount["kind"] != "mountpoint"]
        for mount in task["mounts"][node]:
            self.on_connect(node, mount)
            (path := folder_of(self.folder / "storage", mount)).mkdir(parents=True, exist_ok=True)
            mount.clear()
            mount.update(kind="directory", path=str(path), filesystems=[])
        (work := self.folder / "nodes" / node / task["study"]).mkdir(parents=True, exist_ok=True)
        run_task(task, node, work, threading.Event(), {})
        self.hand_in(invocation, {path.name: path.read_bytes() for path in (work / task["name"]).iterdir()})

    def hand_in(self, invocation, files):
        hand_in(self.cloud, invocation, files)

    def finish(self):
        pass

    def close(self):
        pass

    def data_files(self):
        return sorted((self.folder / "storage").rglob("flipbench-*"))


def fetch_task(cloud, invocation):
    key = "tasks/{Study}/{Task}.json".format(**invocation.parameters)
    return json.load(cloud.aws.client("s3").get_object(Bucket=cloud.bucket, Key=key)["Body"])


def hand_in(cloud, invocation, files):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    key = "incoming/{Study}/{Task}/{}.zip".format(invocation.node, **invocation.parameters)
    cloud.aws.client("s3").put_object(Bucket=cloud.bucket, Key=key, Body=archive.getvalue())
    invocation.end("Success")
