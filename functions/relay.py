"""Sends one request to ONTAP from inside the VPC. The event holds a password, so nothing here logs."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from flipbench.targets.ontap.transport import OntapRequest, send

# Deployment puts the region's FSx certificate authorities here.
CA_BUNDLE = Path(__file__).with_name("fsx-ca.pem")


def handler(event: dict[str, Any], context: object) -> dict[str, Any]:
    return asdict(send(OntapRequest(**event), CA_BUNDLE))
