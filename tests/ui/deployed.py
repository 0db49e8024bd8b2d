"""The deployed service for the page to talk to: the cloud harness, behind a loopback stand-in for API Gateway."""

import contextlib
import itertools
import threading
import time
from unittest import mock
from urllib.parse import quote

from werkzeug.wrappers import Request, Response

from flipbench.api.listening import Listener
from flipbench.api.server import gateway_event, gateway_response
from flipbench.client import Client
from flipbench.workflow.engines.cloud.s3 import S3Files
from tests.doubles.scheduler import Scheduler
from tests.workflow.engines.cloud.harness import Clock, Cloud
from tests.workflow.engines.cloud.simulated_agent import SimulatedAgent


class Gateway(Listener):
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

    def answer(self, request):
        if self.refusing:
            return Response('{"message": "The security token included in the request is expired"}', 403)
        if request.path.startswith("/s3/"):
            stored = self.cloud.aws.client("s3").get_object(Bucket=self.cloud.bucket, Key=request.path[len("/s3/") :])
            return Response(stored["Body"].read())
        caller = {"requestContext": {"identity": {"userArn": "arn:aws:iam::123456789012:user/storage"}}}
        body = {"body": request.get_data(as_text=True), "isBase64Encoded": False}
        return gateway_response(self.cloud.invoke("api", gateway_event(request) | caller | body))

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
    with Cloud(aws, folder, SimulatedAgent, Clock(lambda: began)).running() as cloud:
        gateway = Gateway(cloud)
        with (
            gateway.serving(Request.application(lambda request: gateway.answer(request))),
            mock.patch.object(S3Files, "link", lambda files, name: f"{gateway.url}/s3/{quote(files._prefix + name)}"),
        ):
            yield gateway
            cloud.join()
