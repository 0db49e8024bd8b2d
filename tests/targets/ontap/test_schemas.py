"""The client's requests and the double's replies, against NetApp's own description of the API.

Its schemas load a misspelt nested key, and "true" as a boolean, without complaint. So they are walked here.
"""

import functools
import inspect
import re
from importlib import import_module
from urllib.parse import parse_qsl, urlsplit

import pytest
from marshmallow import fields

from flipbench.targets.ontap import kerberos
from flipbench.targets.ontap.connections import others
from tests.doubles import ontap_san
from tests.doubles.ontap_routes import FIELDS, resource_of
from tests.doubles.ontap_rules import flat
from tests.ontap_bench import BY_ADDRESS, CHANGED, CLIENT, NFS, SMB, named

pytest_plugins = ["tests.ontap_bench"]
pytestmark = pytest.mark.filterwarnings("ignore::marshmallow.warnings.ChangedInMarshmallow4Warning")
# The command-line passthrough has no schema.
RESOURCES = {
    "/cluster": "cluster",
    "/cluster/jobs": "job",
    "/protocols/cifs/services": "cifs_service",
    "/protocols/cifs/sessions": "cifs_session",
    "/protocols/cifs/shares": "cifs_share",
    "/protocols/nfs/services": "nfs_service",
    "/protocols/nfs/connected-clients": "nfs_clients",
    "/protocols/san/iscsi/sessions": "iscsi_session",
    "/protocols/san/lun-maps": "lun_map",
    "/protocols/nvme/subsystem-controllers": "nvme_subsystem_controller",
    "/protocols/nvme/subsystem-maps": "nvme_subsystem_map",
    "/protocols/san/iscsi/services": "iscsi_service",
    "/protocols/san/igroups": "igroup",
    "/protocols/nvme/services": "nvme_service",
    "/protocols/nvme/subsystems": "nvme_subsystem",
    "/protocols/nfs/export-policies": "export_policy",
    "/protocols/nfs/kerberos/interfaces": "kerberos_interface",
    "/name-services/name-mappings": "name_mapping",
    "/network/ip/interfaces": "ip_interface",
    "/storage/luns": "lun",
    "/storage/namespaces": "nvme_namespace",
    "/storage/aggregates": "aggregate",
    "/storage/qos/policies": "qos_policy",
    "/storage/snapshot-policies": "snapshot_policy",
    "/storage/volumes": "volume",
    "files": "file_info",
}
CONTROLS = ("force", "return_timeout")
TYPES = {"Boolean": bool, "Size": int, "Integer": int, "String": str, "ImpreciseDateTime": str}


@functools.cache
def described(resource):
    """The resource's class and its schema."""
    module, name = import_module(f"netapp_ontap.resources.{RESOURCES[resource]}"), RESOURCES[resource]
    name = name.title().replace("_", "")
    return getattr(module, name), getattr(module, f"{name}Schema")()


@functools.cache
def choices(schema_class, name):
    """Nested schemas list their values only in the text after each field."""
    text = re.search(rf'\n    {name} = .*?r"""(.*?)"""', inspect.getsource(schema_class), re.S)[1]
    return re.findall(r"^\* (\S+)", text.partition("Valid choices:")[2], re.M)


def walk(schema, dotted, allowed=None):
    """The schema that holds a field, and the field. `allowed` is `patchable_fields` or `postable_fields`."""
    head, _, rest = dotted.partition(".")
    found = [field for field in schema.fields.values() if field.data_key == head]
    assert found, f"{type(schema).__name__} has no {head}"
    if allowed:
        assert {head, dotted} & set(getattr(schema, allowed)), f"{dotted} is not in {allowed}"
        allowed = None if dotted in getattr(schema, allowed) else allowed
    return walk(getattr(found[0], "inner", found[0]).schema, rest, allowed) if rest else (schema, found[0])


def check(schema, record):
    for dotted, value in flat(record).items():
        owner, field = walk(schema, dotted)
        if isinstance(field, fields.List):
            for item in value:
                if isinstance(field.inner, fields.String):
                    assert type(item) is str, dotted
                else:
                    check(field.inner.schema, item)
            continue
        assert type(value) is TYPES[type(field).__name__], dotted
        assert value in (choices(type(owner), field.name) or [value]), f"{dotted} is {value}"


def check_exchange(exchange, resource):
    kind, schema = described(resource)
    assert urlsplit(exchange.path).path.startswith(kind._path.partition("/{")[0])
    query = dict(parse_qsl(urlsplit(exchange.path).query))
    # The library describes such a parameter only in its text.
    if query.pop("allow_delete_with_hosts", None):
        assert "`allow_delete_with_hosts` query parameter" in inspect.getmodule(kind).__doc__
    if exchange.method == "DELETE" and resource.endswith("-maps"):
        assert list(ontap_san.map_keys(resource)) == kind._keys
    for name in {*query.get("fields", "").split(","), *query} - {"", "fields", "max_records", "start.index", *CONTROLS}:
        walk(schema, name)
    if exchange.body:
        check(schema, exchange.body)
        for dotted in flat({key: v[0] if isinstance(v, list) else v for key, v in exchange.body.items()}):
            walk(schema, dotted, f"{exchange.method.lower()}able_fields")
    if exchange.method == "GET" and exchange.status == 200:
        for record in exchange.reply.get("records", [exchange.reply]):
            check(schema, record)
            assert schema.validate(record) == {}


def test_every_request_and_reply_of_a_tour_of_all_features_fits_the_schemas(bench):
    bench.put_secret()
    bench.ontap.connect(CLIENT.address)
    bench.ontap.connect(CLIENT.address, "/vol1", "nfs")
    bench.ontap.volumes["vol1"]["snapshot_policy"]["name"] = "default"
    access = bench.opened(SMB)
    touched = [*CHANGED, *(reset for name in CHANGED for reset in named(name).resets)]
    originals = {name: named(name).read(access) for name in touched}
    for name, value in CHANGED.items():
        named(name).guard(access, value)
    bench.flip(access, CHANGED | {"ontap.tiering_policy": "all"})
    access.target.tier_use(access)
    for protocol in ("iscsi", "nvme"):
        bench.ontap.connect_block_host(protocol, "10.0.9.9", "databases")
    others(access, "volume")
    bench.flip(access, originals)
    for keys in (BY_ADDRESS | {"protocol": "smb", "smb_secret": SMB["smb_secret"]}, NFS):
        scratch = bench.opened(keys | {"scratch": True})
        scratch.target.attach(scratch)
        bench.until_done(lambda scratch=scratch: scratch.target.destroy(scratch))
    for protocol, setting in (("iscsi", "iscsi.sessions"), ("nvme", "nvme.queues")):
        block = bench.opened(BY_ADDRESS | {"protocol": protocol, "scratch": True})
        bench.until_done(lambda block=block: block.target.attach(block))
        live = bench.ontap.san.log_in(block.target.mount(block.facts, CLIENT).model_dump(), {setting: 2})
        assert named(setting).prove(block, 2, bench.evidence(**live)).proved
        bench.until_done(lambda block=block: block.target.destroy(block))
    for keys in (SMB | {"smb_secret": None}, NFS | {"scratch": True}):
        kerberos.check_export(bench.opened(keys | {"kerberos_secret": "flipbench/kerberos"}), "default", ["krb5"])
    bench.ontap.volumes["vol1"]["nas"]["security_style"] = "ntfs"
    bench.ontap.nfs["svm1"]["windows"] = {"default_user": "CORP\\nfs"}
    generic = bench.opened(BY_ADDRESS)
    generic.target.identify(generic)

    visited = set()
    for exchange in bench.ontap.exchanges:
        visited.add(resource := resource_of(exchange.path)[0])
        if resource in RESOURCES:
            check_exchange(exchange, resource)
    assert visited == FIELDS.keys()
    assert {exchange.method for exchange in bench.ontap.changes} == {"PATCH", "POST", "DELETE"}


@pytest.mark.parametrize(
    "record",
    [{"tiering": {"polcy": "all"}}, {"tiering": {"policy": "snapshot-only"}}, {"cloud_write_enabled": "true"}],
)
def test_the_walk_catches_what_the_schemas_let_through(record):
    with pytest.raises(AssertionError):
        check(described("/storage/volumes")[1], record)


def test_the_walk_catches_a_field_that_cannot_be_changed():
    with pytest.raises(AssertionError, match="not in patchable_fields"):
        walk(described("/storage/volumes")[1], "space.capacity_tier_footprint", "patchable_fields")
