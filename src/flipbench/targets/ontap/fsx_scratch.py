"""A volume for one study, made through the FSx API so that it has tags and metrics from the start."""

from flipbench.aws.sdk import error_code
from flipbench.aws.tags import all_tags
from flipbench.core import units
from flipbench.core.errors import FlipbenchError
from flipbench.core.plugins.target import TargetContext
from flipbench.targets.fsx_creation import REFUSALS
from flipbench.targets.ontap import fsx, recovery_queue
from flipbench.targets.ontap.rest import facts_of
from flipbench.targets.ontap.scratch import SIZE_BYTES, name_of

POLL_SECONDS = 15
# How long a volume that was asked for may go unlisted.
_UNLISTED_SECONDS = 120
_ASKED = "scratch"
_MIN_CONSTITUENT_BYTES = 100 * units.GIB


def size_bytes(model: fsx.Volume) -> int:
    """Returns the size of a scratch volume that is laid out like the model."""
    return max(SIZE_BYTES, model.constituents * _MIN_CONSTITUENT_BYTES)


def make_volume(access: TargetContext, model: fsx.Volume, least_bytes: int) -> fsx.Volume | None:
    """Makes one like the model, and beside it. None means that it is not ready yet."""
    found = fsx.volume_named(access.world.aws, model.svm, name_of(access))
    if found is None:
        _create(access, model, max(size_bytes(model), least_bytes))
        return None
    facts_of(access).updates.pop(_ASKED, None)
    if found.lifecycle in ("FAILED", "MISCONFIGURED", "DELETING"):
        raise FlipbenchError(f"FSx could not make the scratch volume: {found.failure.rstrip('.')}. Put that right.")
    return found if found.lifecycle in ("CREATED", "AVAILABLE") and found.uuid else None


def delete_volume(access: TargetContext) -> float:
    """Deletes the volume, and then purges it. Returns the seconds until the next look, or 0 when done."""
    found = fsx.volume_named(access.world.aws, access.facts.resources["svm"], name_of(access))
    updates = facts_of(access).updates
    if found is None:
        unlisted = _ASKED in updates and access.world.now() < updates[_ASKED] + _UNLISTED_SECONDS
        return POLL_SECONDS if unlisted else recovery_queue.purge(access, name_of(access))
    updates.pop(_ASKED, None)
    if found.lifecycle not in ("CREATING", "PENDING", "DELETING"):
        recovery_queue.expect_queued(access)
        delete_without_backup(access.world.aws, found.id)
    return POLL_SECONDS


def delete_without_backup(aws: fsx.Aws, volume_id: str) -> None:
    try:
        aws("fsx").delete_volume(VolumeId=volume_id, OntapConfiguration={"SkipFinalBackup": True})
    except Exception as error:
        if error_code(error) != "VolumeNotFound":
            raise


def _create(access: TargetContext, model: fsx.Volume, volume_bytes: int) -> None:
    name, stack, updates = name_of(access), access.world.stack, facts_of(access).updates
    assert stack, "an fsx-ontap target runs only on AWS"
    configuration = {
        "StorageVirtualMachineId": model.svm,
        "JunctionPath": f"/{name}",
        "SizeInBytes": volume_bytes,
        "StorageEfficiencyEnabled": model.efficient,
        "TieringPolicy": {"Name": model.tiering_policy.upper()},
        "SnapshotPolicy": "none",
        **_layout(access, model),
    }
    updates[_ASKED] = access.world.now()
    access.save()
    try:
        access.world.aws("fsx").create_volume(
            ClientRequestToken=name,
            VolumeType="ONTAP",
            Name=name,
            OntapConfiguration=configuration
            | ({"SecurityStyle": model.security_style} if model.security_style else {}),
            Tags=all_tags(stack, access.study, access.client_specs),
        )
    except Exception as error:
        if error_code(error) in REFUSALS:
            otherwise = "change the study" if access.target.new_server else "remove target.scratch"
            raise FlipbenchError(f"FSx refused the scratch volume. {error} Put that right, or {otherwise}.") from None
        raise


def _layout(access: TargetContext, model: fsx.Volume) -> dict[str, object]:
    """Returns the CreateVolume arguments that lay a scratch volume out like the volume that it is modelled on.

    By default FSx spreads a volume over every HA pair, which would make it faster than a model that is on one.
    """
    if model.constituents and model.aggregates:
        each = max(model.constituents // len(model.aggregates), 1)
        spread = {"Aggregates": model.aggregates, "ConstituentsPerAggregate": each}
        return {"VolumeStyle": "FLEXGROUP", "AggregateConfiguration": spread}
    if access.facts.capacities["ha_pairs"] > 1 and model.aggregates:
        return {"VolumeStyle": "FLEXVOL", "AggregateConfiguration": {"Aggregates": model.aggregates}}
    return {}
