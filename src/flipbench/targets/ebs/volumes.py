"""Creates, attaches and deletes a target's EBS volumes. EC2's own tags are the record of what exists."""

from string import ascii_lowercase
from typing import Any, NamedTuple

from flipbench.aws.sdk import error_code
from flipbench.core.errors import FlipbenchError
from flipbench.core.plugins.target import TargetContext
from flipbench.targets import creation

_POLL_SECONDS = 5
# EC2 refills a caller's allowance of these calls at a few a second, and a step must not wait for that.
_MAX_CHANGES = 40
# A new volume may be missing from DescribeVolumes for a while.
_VISIBLE_SECONDS = 30
# Names that both Linux and Windows instances accept, and that no AMI takes for its own disks.
_DEVICES = [*(f"/dev/xvdb{letter}" for letter in ascii_lowercase), *(f"/dev/xvd{c}" for c in ascii_lowercase[5:])]
# One EC2 call may not know yet of a volume or an attachment that another has shown.
_LAGGING = ("InvalidVolume.NotFound", "InvalidInstanceAttributeValue")
_OVERTAKEN = ("InvalidVolume.NotFound", "InvalidAttachment.NotFound", "IncorrectState", "VolumeInUse")
_REMEDIES = {
    "AttachmentLimitExceeded": "Use fewer volumes or arms, or an instance type that takes more.",
    "VolumeLimitExceeded": "Use fewer or smaller volumes, or raise the account's EBS storage quota.",
    "MaxIOPSLimitExceeded": "Lower iops, or raise the account's EBS IOPS quota.",
    "VolumeTypeNotAvailableInZone": "Choose another type, or a clients.subnet in another zone.",
    "UnknownVolumeType": "Choose another type, or a clients.subnet in another zone.",
}


class VolumeOrder(NamedTuple):
    per_client: int
    type: str
    size_gib: int
    iops: int | None
    throughput_mibps: int | None


def provide(access: TargetContext, order: VolumeOrder) -> float:
    """Takes each client's volumes one stage on. Returns the seconds to wait, or 0 when all are attached."""
    found = {(creation.tag_of(v, "flipbench:client"), creation.tag_of(v, "flipbench:place")): v for v in _ours(access)}
    described = creation.instances(access)
    changes, waiting = 0, []
    for client in access.clients:
        volumes = [found.get((client.id, str(place))) for place in range(order.per_client)]
        if all(volumes):
            access.facts.volumes[client.id] = [volume["VolumeId"] for volume in volumes if volume]
        instance = described.get(client.id)
        if instance and all(volume and _ready(access, volume, instance) for volume in volumes):
            continue
        waiting.append(client.id)
        if instance and changes < _MAX_CHANGES:
            try:
                changes += _advance(access, order, instance, volumes)
            except Exception as error:
                if remedy := _REMEDIES.get(error_code(error)):
                    said = f"EC2 refused a volume for {client.id} ({error_code(error)})."
                    raise FlipbenchError(f"{said} {remedy}") from error
                if error_code(error) not in _LAGGING:
                    raise
    if not waiting:
        return creation.stop_waiting(access)
    failure = (
        f"The volumes of {waiting[0]} never became attached. Check that its instance type takes that many, and "
        "that the stack may use the account's default EBS encryption key."
    )
    return creation.keep_waiting(access, _POLL_SECONDS, failure)


def delete_all(access: TargetContext) -> float:
    ec2, volumes, changes = access.world.aws("ec2"), _ours(access), 0
    failures = []
    for volume in volumes:
        states = {attachment["State"] for attachment in volume.get("Attachments", [])}
        try:
            if changes >= _MAX_CHANGES:
                break
            if volume["State"] in ("available", "error"):
                changes += 1
                ec2.delete_volume(VolumeId=volume["VolumeId"])
            elif states & {"attached", "busy"}:
                # An existing node is never terminated, so it would keep them. `busy` is one that will not let go.
                changes += 1
                ec2.detach_volume(VolumeId=volume["VolumeId"], Force="busy" in states)
        except Exception as error:
            # The instance's termination may have got there first.
            if error_code(error) not in _OVERTAKEN:
                failures.append(error)
    if failures:
        raise failures[0]
    stalled = creation.seconds_stalled(access)
    return _POLL_SECONDS if volumes or (stalled is not None and stalled < _VISIBLE_SECONDS) else 0


def _ours(access: TargetContext) -> list[Any]:
    marks = [tag for tag in creation.tags(access) if tag["Key"].startswith("flipbench:")]
    filters = [{"Name": f"tag:{tag['Key']}", "Values": [tag["Value"]]} for tag in marks]
    pages = access.world.aws("ec2").get_paginator("describe_volumes").paginate(Filters=filters)
    return [volume for volume in pages.search("Volumes[]") if volume["State"] != "deleted"]


def _attachment(volume: Any) -> Any:
    return next((one for one in volume.get("Attachments", []) if one["State"] == "attached"), None)


def _ready(access: TargetContext, volume: Any, instance: Any) -> bool:
    """Whether the volume is attached and, if the study launched the client, set to be deleted with it.

    That way no volume is left behind when a client ends itself at the deadline.
    """
    attachment = _attachment(volume)
    launched = creation.tag_of(instance, "flipbench:study") == access.study
    return bool(attachment) and (attachment.get("DeleteOnTermination") or not launched)


def _advance(access: TargetContext, order: VolumeOrder, instance: Any, volumes: list[Any]) -> int:
    """Returns how many changing calls it made."""
    ec2, client = access.world.aws("ec2"), instance["InstanceId"]
    taken = {_without_prefix(mapping["DeviceName"]) for mapping in instance.get("BlockDeviceMappings", [])}
    taken |= {_without_prefix(one["Device"]) for volume in volumes if volume for one in volume.get("Attachments", [])}
    changes, unbound = 0, []
    for place, volume in enumerate(volumes):
        if volume is None:
            _create(access, order, instance, place)
            changes += 1
        elif volume["State"] in ("error", "deleting"):
            raise FlipbenchError(
                f"EC2 could not make {volume['VolumeId']} (it is in state {volume['State']}). "
                "Check that the stack may use the account's default EBS encryption key."
            )
        elif volume["State"] == "available":
            _attach(ec2, volume["VolumeId"], client, taken)
            changes += 1
        elif _attachment(volume) and not _ready(access, volume, instance):
            ebs = {"VolumeId": volume["VolumeId"], "DeleteOnTermination": True}
            unbound.append({"DeviceName": _attachment(volume)["Device"], "Ebs": ebs})
    if unbound:
        ec2.modify_instance_attribute(InstanceId=client, BlockDeviceMappings=unbound)
        creation.note_progress(access)
    return changes + 1 if unbound else changes


def _create(access: TargetContext, order: VolumeOrder, instance: Any, place: int) -> None:
    client = instance["InstanceId"]
    known = access.facts.volumes.setdefault(client, [])
    if place >= len(known):
        # Saved first, so that clean-up waits for a volume that EC2 does not list yet.
        creation.note_progress(access)
        if place == 0:
            access.save()
    chosen = {"Iops": order.iops, "Throughput": order.throughput_mibps}
    volume = access.world.aws("ec2").create_volume(
        AvailabilityZone=instance["Placement"]["AvailabilityZone"],
        VolumeType=order.type,
        Size=order.size_gib,
        Encrypted=True,
        ClientToken=creation.token(access, client, place),
        TagSpecifications=[{"ResourceType": "volume", "Tags": creation.tags(access, client=client, place=place)}],
        **{key: value for key, value in chosen.items() if value},
    )
    if place == len(known):
        known.append(volume["VolumeId"])


def _attach(ec2: Any, volume: str, client: str, taken: set[str]) -> None:
    """Attaches the volume under the first device name that EC2 accepts.

    Another target may have just taken a name that DescribeInstances still shows as free.
    """
    for device in (device for device in _DEVICES if _without_prefix(device) not in taken):
        taken.add(_without_prefix(device))
        try:
            ec2.attach_volume(VolumeId=volume, InstanceId=client, Device=device)
        except Exception as error:
            code = error_code(error)
            if code == "InvalidDevice.InUse" or (code == "InvalidParameterValue" and "already in use" in str(error)):
                continue
            # A repeat of this step, or an instance that is not running yet.
            if code not in ("VolumeInUse", "IncorrectState"):
                raise
        return
    raise FlipbenchError(f"{client} has no device name left for {volume}. Use fewer volumes or arms.")


def _without_prefix(device: str) -> str:
    """Returns a device name without its prefix, since `/dev/sdf`, `/dev/xvdf` and `xvdf` are one attachment point."""
    return device.removeprefix("/dev/").removeprefix("sd").removeprefix("xvd")
