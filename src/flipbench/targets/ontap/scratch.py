"""A volume and a share for one study, made through REST. Both are found by their name, never by a saved id."""

from pydantic import JsonValue

from flipbench.core import units
from flipbench.core.plugins.target import TargetContext
from flipbench.targets.ontap import recovery_queue
from flipbench.targets.ontap.records import OntapRecord
from flipbench.targets.ontap.rest import POLL_SECONDS, Api, OntapRefused, facts_of

# It is thin, so its size reserves nothing.
SIZE_BYTES = 4 * units.TIB
# Of a FlexGroup, as FSx makes them by default.
CONSTITUENTS_PER_AGGREGATE = 8
_VOLUMES, _SHARES = "/storage/volumes", "/protocols/cifs/shares"
_COPIED = ("nas.security_style", "nas.unix_permissions", "nas.export_policy.name", "tiering.policy")


def name_of(access: TargetContext) -> str:
    """Returns the name of this target's scratch volume."""
    return f"{name_prefix(access.study)}{access.number}"


def name_prefix(study: str) -> str:
    """Returns how the names of all that a study makes on ONTAP begin. A volume's name may have no hyphen."""
    return f"flipbench_{study.replace('-', '_')}_"


def make_volume(api: Api, access: TargetContext, model_uuid: str, own: dict[str, JsonValue]) -> OntapRecord | None:
    """Makes one beside the model, and like it but for its `own` fields. None means that it is not ready yet."""
    name, jobs = name_of(access), facts_of(access).jobs
    flexgroup = own.get("style") == "flexgroup"
    if name in jobs:
        # If it failed, its reason is raised here, and the volume is not asked for again and again.
        api.succeeded(jobs[name])
    if not api.is_changing(_VOLUMES) and not _named(api, access, _VOLUMES):
        model = api.get(f"{_VOLUMES}/{model_uuid}", "aggregates", *_COPIED)
        aggregates = model.records("aggregates") if flexgroup else model.records("aggregates")[:1]
        fields: dict[str, JsonValue] = {
            "name": name,
            "svm.uuid": facts_of(access).svm_uuid,
            "aggregates": [{"name": aggregate.text("name")} for aggregate in aggregates],
            "size": SIZE_BYTES,
            "guarantee.type": "none",
            "snapshot_policy.name": "none",
            "nas.path": f"/{name}",
            "comment": f"Made by flipbench for study {access.study}, which deletes it.",
        }
        if flexgroup:
            fields |= {"constituents_per_aggregate": CONSTITUENTS_PER_AGGREGATE}
        _begin(access)
        fields |= {key: model.get(key) for key in _COPIED if model.get(key) is not None} | own
        if model.text("nas.security_style") == "ntfs":
            fields.pop("nas.unix_permissions", None)
        if job := api.change("POST", _VOLUMES, fields):
            jobs[name] = job
            access.save()
    found = _named(api, access, _VOLUMES, "uuid", "state", "nas.path")
    return found if found and found.text("state") == "online" and found.text("nas.path") else None


def delete_volume(api: Api, access: TargetContext) -> float:
    """Unmounts the volume, and deletes it for good. Returns the seconds until the next look, or 0 when done."""
    # Asked first, since a job that ends between the two looks would leave a volume that neither saw.
    may_appear = api.is_changing(_VOLUMES)
    if not (found := _named(api, access, _VOLUMES, "uuid", "nas.path")):
        return POLL_SECONDS if may_appear else recovery_queue.purge(access, name_of(access))
    path = f"{_VOLUMES}/{found.text('uuid')}"
    if api.is_changing(path):
        return POLL_SECONDS
    if found.text("nas.path") and api.change("PATCH", path, {"nas.path": ""}):
        return POLL_SECONDS
    try:
        job = api.change("DELETE", path, where={"force": "true"})
    except OntapRefused as refusal:
        # That is how a version answers that cannot bypass the recovery queue.
        if refusal.status != 400:
            raise
        recovery_queue.expect_queued(access)
        job = api.change("DELETE", path)
    return POLL_SECONDS if job else recovery_queue.purge(access, name_of(access))


def open_to_its_user(api: Api, access: TargetContext) -> bool:
    """Lets an SMB or Kerberos user, who is not root, write in the scratch volume. Returns whether that is done.

    The user's UNIX id is not known, so it is the export policy and the share that keep others out.
    """
    path = f"{_VOLUMES}/{facts_of(access).volume_uuid}"
    volume = api.get(path, "nas.security_style", "nas.unix_permissions")
    if volume.text("nas.security_style") == "ntfs" or volume.number("nas.unix_permissions") == 777:
        return True
    return not api.is_changing(path) and api.change("PATCH", path, {"nas.unix_permissions": 777}) is None


def make_share(api: Api, access: TargetContext, user: str | None) -> None:
    """Shares the scratch volume with one user, or without one with everyone."""
    name, facts = name_of(access), facts_of(access)
    if not _named(api, access, _SHARES):
        _begin(access)
        fields: dict[str, JsonValue] = {"name": name, "svm.uuid": facts.svm_uuid, "path": f"/{name}"}
        if user:
            fields["acls"] = [{"user_or_group": user, "type": "windows", "permission": "full_control"}]
        api.change("POST", _SHARES, fields)
    path = f"{_SHARES}/{facts.svm_uuid}/{name}"
    if user and any(entry.text("user_or_group") == "Everyone" for entry in api.get(path, "acls").records("acls")):
        api.change("DELETE", f"{path}/acls/Everyone/windows")
    facts.share = name


def delete_share(api: Api, access: TargetContext) -> None:
    if _named(api, access, _SHARES):
        api.change("DELETE", f"{_SHARES}/{facts_of(access).svm_uuid}/{name_of(access)}")


def _begin(access: TargetContext) -> None:
    facts_of(access).scratch_begun = True
    access.save()


def _named(api: Api, access: TargetContext, path: str, *fields: str) -> OntapRecord | None:
    where = {"svm.uuid": facts_of(access).svm_uuid, "name": name_of(access)}
    return next(iter(api.find(path, "name", *fields, where=where)), None)
