"""Sends a request by way of the relay, the one function that sits in the VPC."""

import json
from dataclasses import asdict
from typing import Any

from flipbench.aws.sdk import error_code
from flipbench.targets.ontap.transport import OntapRequest, Reply

# Lambda takes back an idle function's network interfaces, and needs a while to make them again.
_ASLEEP = ("ResourceNotReadyException", "ResourceConflictException", "TooManyRequestsException")
_NEVER_CONNECTED = ("EndpointConnectionError", "ConnectTimeoutError", "NoCredentialsError")


def send_by_relay(client: Any, function: str, request: OntapRequest) -> Reply:
    # botocore would invoke again after a lost reply, and so repeat a login that may have failed.
    client.meta.events.register_first("needs-retry.lambda.Invoke", _never, unique_id="flipbench-never-retry")
    try:
        answer = client.invoke(FunctionName=function, Payload=json.dumps(asdict(request)).encode())
        payload = json.loads(answer["Payload"].read())
    except Exception as error:
        # Only names are passed on, since a message might quote the request.
        code, kind = error_code(error), type(error).__name__
        if code in _ASLEEP:
            return Reply(failure="asleep", reason=code)
        # Lambda names its reasons for not starting a function; its own faults may come after the start.
        refused = kind in _NEVER_CONNECTED or (code.endswith("Exception") and code != "ServiceException")
        return Reply(failure="unreachable" if refused else "lost", reason=f"the relay: {code or kind}")
    if answer.get("FunctionError"):
        kind = str(payload.get("errorType", "it failed"))
        return Reply(
            failure="unreachable" if kind == "Runtime.ImportModuleError" else "lost", reason=f"the relay: {kind}"
        )
    return Reply(**payload)


def _never(**_: object) -> bool:
    return False
