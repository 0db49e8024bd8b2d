"""moto, with doubles in front of it for the calls that it lacks or gets wrong.

A double has `service` (a boto3 name) and a method per operation, named as in the API and given the
request's parameters. Requests and replies are both checked against botocore's model of the service.
"""

import contextlib
import threading
from typing import NamedTuple
from unittest import mock

from botocore.client import BaseClient
from botocore.validate import validate_parameters

from flipbench.aws import sdk


class Refusal(Exception):
    """Raised by a double, and seen by the caller as the service's own error."""

    def __init__(self, code, message=""):
        super().__init__(code, message)
        self.code, self.message = code, message or code


class Call(NamedTuple):
    role: str | None
    service: str
    operation: str
    parameters: dict


class MockedAws:
    def __init__(self):
        self.calls = []
        # Each is called with a Call before it is made, and may raise Refusal.
        self.watchers = []
        self._doubles = []
        self._local = threading.local()
        self._send = BaseClient._make_api_call
        # moto's conditional writes, and its reads of an object being replaced, race between threads.
        self._lock = threading.RLock()

    def add(self, double):
        """A later double goes before an earlier one."""
        self._doubles.insert(0, double)
        double.aws = self
        return double

    def client(self, service):
        return sdk.client(service)

    def moto(self, service, operation, parameters):
        """For a double: the call as moto answers it."""
        with self._lock:
            reply = self._send(sdk.client(service), operation, parameters)
        return {key: value for key, value in reply.items() if key != "ResponseMetadata"}

    def behind(self, double, operation, parameters):
        """For a double: the call as the next double of its service answers it, or else moto."""
        for other in self._doubles[self._doubles.index(double) + 1 :]:
            if other.service == double.service and hasattr(other, operation):
                return getattr(other, operation)(parameters)
        return self.moto(double.service, operation, parameters)

    @property
    def role(self):
        return getattr(self._local, "role", None)

    @contextlib.contextmanager
    def acting_as(self, role):
        """Calls made by this thread meanwhile are recorded under `role`."""
        before, self._local.role = self.role, role
        try:
            yield
        finally:
            self._local.role = before

    def call(self, client, operation, parameters):
        service = client.meta.service_model.service_name
        model = client.meta.service_model.operation_model(operation)
        call = Call(self.role, service, operation, parameters)
        self.calls.append(call)
        try:
            with self.acting_as(None):
                for watcher in self.watchers:
                    watcher(call)
                for double in self._doubles:
                    if double.service == service and hasattr(double, operation):
                        token = {
                            n: "x" * 36
                            for n, s in model.input_shape.members.items()
                            if "idempotencyToken" in s.metadata
                        }
                        validate_parameters(token | parameters, model.input_shape)
                        reply = getattr(double, operation)(parameters)
                        if model.output_shape and not getattr(double, "passes_on", False):
                            validate_parameters(reply, model.output_shape)
                        return reply
                with self._lock:
                    return self._send(client, operation, parameters)
        except Refusal as refusal:
            error = {"Error": {"Code": refusal.code, "Message": refusal.message}}
            raise client.exceptions.from_code(refusal.code)(error, operation) from None


@contextlib.contextmanager
def mocked_aws():
    from moto import mock_aws

    mocked = MockedAws()
    config = {"stepfunctions": {"execute_state_machine": True}, "core": {"reset_boto3_session": False}}
    with (
        mock_aws(config=config),
        mock.patch.object(BaseClient, "_make_api_call", lambda client, *call: mocked.call(client, *call)),
    ):
        yield mocked
