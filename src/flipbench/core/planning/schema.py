"""The study file's JSON Schema, for editors and the API.

It describes the usual spellings. flipbench itself also takes `4K`, `RandRead` or `yes`, and checks what a
schema cannot, so `flipbench plan` has the last word.
"""

from typing import Any

from flipbench.core.fio.options import ALIASES, ALLOWED
from flipbench.core.plugins.setting_registry import all_settings
from flipbench.core.plugins.target_registry import TARGETS, target_class
from flipbench.core.study.clients import Clients
from flipbench.core.study.model import Study
from flipbench.core.study.workloads import OWN_KEY_DESCRIPTIONS, OWN_KEYS

_VALUE = {"type": ["string", "number", "boolean"]}
_VALUES = {"anyOf": [_VALUE, {"type": "array", "items": _VALUE, "minItems": 1}]}


def study_schema() -> dict[str, Any]:
    schema = Study.model_json_schema()
    definitions = schema["$defs"]
    targets = {kind: target_class(kind).model_json_schema() for kind in TARGETS}
    for target in targets.values():
        definitions |= target.pop("$defs", {})
        # Arms may supply what the study's own target leaves out.
        target["required"] = ["kind"]
    clients = Clients.model_json_schema()
    options = {key: {"$ref": "#/$defs/Values"} for key in sorted([*ALLOWED, *ALIASES, *OWN_KEYS, "buffered"])}
    for key in OWN_KEYS:
        options[key]["description"] = OWN_KEY_DESCRIPTIONS[key]
    settings = {s.name: {"$ref": "#/$defs/Values", "description": s.description} for s in all_settings()}
    definitions |= {
        "Values": _VALUES,
        "Fio": {"type": "object", "properties": options, "additionalProperties": False},
        "Settings": {
            "type": "object",
            "properties": settings,
            "patternProperties": {r"^hook\.": _VALUES},
            "additionalProperties": False,
        },
    }
    study, arm, workload = schema["properties"], definitions["ArmEntry"]["properties"], definitions["WorkloadEntry"]
    study["target"]["anyOf"] = list(targets.values())
    study["clients"]["anyOf"][0] |= {"properties": clients["properties"], "additionalProperties": False}
    for owner in (study, arm):
        owner["fio"]["$ref"], owner["settings"]["$ref"] = "#/$defs/Fio", "#/$defs/Settings"
    arm["env"]["additionalProperties"] = {"$ref": "#/$defs/Values"}
    workload["properties"] |= options
    workload["additionalProperties"] = False
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
