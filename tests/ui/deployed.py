"""The deployed service for the page to talk to: the cloud harness, behind a loopback stand-in for API Gateway."""

import contextlib
import itertools
import threading
import time
from unittest import mock
from urllib.parse import parse_qs, quote, unquote

from flipbench.api.loopback import HttpReply, LoopbackServer
from flipbench.client import Client
from flipbench.workflow.engines.cloud.s3 import S3Files
from tests.doubles.scheduler import Scheduler
from tests.workflow.engines.cloud.harness import Clock, Cloud
from tests.workflow.engines.cloud.simulated_agent import SimulatedAgent


class Gateway(LoopbackServer):
    """Calls the `api` function under its role. It also answers for S3's links, which would lead off the machine."""

    def __init__(self, cloud):
        super().__init__(0)
        self.cloud, self.client = cloud, Client(self.url)
        self.scheduler = cloud.aws.add(Scheduler(cloud.world.stack.schedule_group))
        # Set it to answer every request as a gateway that refuses the caller does.
        self.refusing = False
        # By default, each trial gives a little more or less than 1,000 IOPS.
        noise = itertools.cycle([1000, 1040, 970, 1015, 950, 1030, 990])
        cloud.agent.iops = lambda options, place: next(noise)

    def answer(self, method, target, headers, body):
        path, _, query = target.partition("?")
        if self.refusing:
            return HttpReply(403, {}, b'{"message": "The security token included in the request is expired"}')
        if path.startswith("/s3/"):
            key = unquote(path.removeprefix("/s3/"))
            stored = self.cloud.aws.client("s3").get_object(Bucket=self.cloud.bucket, Key=key)
            return HttpReply(200, {}, stored["Body"].read())
        event = {
            "httpMethod": method,
            "path": path,
            "headers": dict(headers),
            "multiValueQueryStringParameters": parse_qs(query),
            "requestContext": {"identity": {"userArn": "arn:aws:iam::123456789012:user/storage"}},
            "body": body.decode(),
        }
        reply = self.cloud.invoke("api", event)
        sent = {name: values[0] for name, values in reply["multiValueHeaders"].items()}
        return HttpReply(reply["statusCode"], sent, reply["body"].encode())

    @contextlib.contextmanager
    def holding(self, trials):
        """Holds a study that has done so many trials until the block ends. Yields an event that says it is held."""
        held, released = threading.Event(), threading.Event()

        def hold(seconds):
            index = self.cloud.index
            if any(index.get(study).progress.trials_done >= trials for study in index.open_ids()):
                held.set()
                released.wait()

        self.cloud.on_wait = hold
        try:
            yield held
        finally:
            released.set()

    def fire(self, schedule, at):
        self.cloud.invoke("scheduled", self.scheduler.delivery(schedule, at))


@contextlib.contextmanager
def deployed(aws, folder):
    began = time.time()
    with Cloud(aws, folder, SimulatedAgent, Clock(lambda: began)).running() as cloud, Gateway(cloud) as gateway:
        threading.Thread(target=gateway.serve_forever, args=(0.05,), daemon=True).start()
        with mock.patch.object(S3Files, "link", lambda files, name: f"{gateway.url}/s3/{quote(files._prefix + name)}"):
            yield gateway
        cloud.join()
        gateway.shutdown()
