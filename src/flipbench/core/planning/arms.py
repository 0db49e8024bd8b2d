"""Arms, multiplied out: each with its whole target, clients and settings, and its baseline."""

from dataclasses import dataclass, field
from typing import cast

from pydantic import JsonValue

from flipbench.core.errors import BadInput, suggest
from flipbench.core.models import Options, Value, parse_value, text_of
from flipbench.core.plugins.setting_registry import setting_named
from flipbench.core.plugins.target import Target
from flipbench.core.plugins.target_registry import parse_target
from flipbench.core.study.clients import Clients
from flipbench.core.study.commands import parse_variable
from flipbench.core.study.model import ArmEntry, Study
from flipbench.core.study.sweeps import choices_of, combinations
from flipbench.core.study.workloads import parse_key

MAX_ARMS = 16
_SECTIONS = ("target", "clients", "settings", "fio", "env")
_LISTS_BY_NATURE = ("clients.nodes", "clients.security_groups")


@dataclass
class ResolvedArm:
    name: str
    place: str
    entry: ArmEntry
    target: Target
    clients: Clients | None
    settings: dict[str, Value]
    fio: Options
    varied: dict[str, Value] = field(default_factory=dict)
    baseline: str | None = None
    env: dict[str, str] = field(default_factory=dict)


def resolve_arms(study: Study) -> list[ResolvedArm]:
    arms: list[ResolvedArm] = []
    for index, entry in enumerate(study.arms):
        place = f"arms[{index}]"
        choices: dict[str, list[JsonValue]] = {}
        for section in _SECTIONS:
            for key, value in getattr(entry, section).items():
                path = f"{section}.{key}"
                choices[path] = [value] if path in _LISTS_BY_NATURE else choices_of(value, f"{place}.{path}")
                if len(choices[path]) > 1 and not all(isinstance(each, Value) for each in choices[path]):
                    raise BadInput(f"{place}.{path}", "Each entry names an arm. Make each a word or a number.")
        if entry.name is None and not choices:
            raise BadInput(place, "This arm is empty. Give it a name, such as {name: plain}.")
        swept = [path for path, values in choices.items() if len(values) > 1]
        # A variable may be a secret, so none gets into a name unless it is listed to be compared.
        if entry.name is None and entry.env and not swept:
            raise BadInput(place, "An arm with `env` needs a name. Add one, such as {name: tuned}.")
        for chosen in combinations(choices, MAX_ARMS - len(arms), place, f"{MAX_ARMS} arms"):
            arms.append(_resolve(study, entry, place, chosen, swept))
    _refuse_duplicates(arms)
    _add_needed_settings(study, arms)
    _choose_baselines(arms)
    return arms


def _resolve(study: Study, entry: ArmEntry, place: str, chosen: dict[str, JsonValue], swept: list[str]) -> ResolvedArm:
    own: dict[str, dict[str, JsonValue]] = {section: {} for section in _SECTIONS}
    for path, value in chosen.items():
        section, _, key = path.partition(".")
        own[section][key] = value
    try:
        target, clients, settings = _overridden(study, own)
        fio = dict(parse_key(key, value, f"fio.{key}") for key, value in own["fio"].items())
        env = {name: parse_variable(name, value) for name, value in own["env"].items()}
    except BadInput as error:
        # A fault lies in the arm if the arm gave that key, or the study has no such section.
        raise BadInput.of(
            p._replace(place=f"{place}.{p.place}")
            if any(p.place.startswith(path) for path in chosen)
            or (own.get(section := p.place.partition(".")[0]) and not getattr(study, section, None))
            else p
            for p in error.problems
        ) from None
    varied = {path: cast(Value, chosen[path]) for path in chosen if path in swept}
    if entry.name is not None:
        name = "-".join([entry.name, *map(text_of, varied.values())])
    else:
        telling = varied or chosen
        name = "-".join(f"{p.rpartition('.')[2]}-{text_of(cast(Value, v))}" for p, v in telling.items())
    return ResolvedArm(name, place, entry, target, clients, settings, fio, varied, env=env)


def _overridden(study: Study, own: dict[str, dict[str, JsonValue]]) -> tuple[Target, Clients | None, dict[str, Value]]:
    same_kind = own["target"].get("kind", study.target.get("kind")) == study.target.get("kind")
    target = parse_target(study.target | own["target"] if same_kind else own["target"])
    clients = _clients(study, own["clients"], target)
    settings: dict[str, Value] = {}
    for name, value in sorted((study.settings | own["settings"]).items()):
        setting = setting_named(name, study.hooks)
        if isinstance(value, list) and len(value) != 1:
            raise BadInput(f"settings.{name}", "A list multiplies an arm. Move it into an arm's settings.")
        try:
            settings[name] = setting.parse(parse_value(value[0] if isinstance(value, list) else value))
            setting.check(target, clients, settings[name])
        except ValueError as error:
            raise BadInput(f"settings.{name}", str(error)) from None
    target.check(clients)
    return target, clients, settings


def _clients(study: Study, own_keys: dict[str, JsonValue], target: Target) -> Clients | None:
    """Returns an arm's clients, or None for this machine."""
    if study.clients != "local":
        remote = "clients" in study.model_fields_set or own_keys or not target.runs_locally
        return Clients.parse(study.clients | own_keys, "clients") if remote else None
    if own_keys:
        message = "With `clients: local`, every arm runs on this machine. Remove this."
        raise BadInput(f"clients.{next(iter(own_keys))}", message)
    if not (target.runs_locally or target.server_to_mount):
        raise BadInput(
            "target.kind",
            "This kind is reached through AWS, which `clients: local` never calls. Name the server by its address, "
            "under the kind nfs, smb or ontap; or remove `clients: local`.",
        )
    return None


def _refuse_duplicates(arms: list[ResolvedArm]) -> None:
    seen: dict[str, str] = {}
    for arm in arms:
        if arm.name in seen:
            message = f"Duplicate arm: {seen[arm.name]} is already named '{arm.name}'. Rename or remove one."
            raise BadInput(f"{arm.place}.name", message)
        seen[arm.name] = arm.place


def _add_needed_settings(study: Study, arms: list[ResolvedArm]) -> None:
    """Gives the settings that one arm's setting needs to every arm that can take them, so that only one thing
    varies.
    """
    for arm in arms:
        for name, value in list(arm.settings.items()):
            for needed, needed_value in setting_named(name, study.hooks).needs(value).items():
                if arm.settings.get(needed, needed_value) != needed_value:
                    fix = f"{name}: {text_of(value)} needs this to be {text_of(needed_value)}. Remove it."
                    raise BadInput(f"{arm.place}.settings.{needed}", fix)
                for other in arms:
                    if setting_named(needed, study.hooks).applies_to(other.target):
                        other.settings.setdefault(needed, needed_value)


def _choose_baselines(arms: list[ResolvedArm]) -> None:
    first = arms[0]
    for arm in arms:
        if arm.entry.baseline is not None:
            arm.baseline = _named_baseline(arm, arm.entry.baseline, arms)
    for arm in arms[1:]:
        # An arm that others name as their baseline, level by level, is still compared with the first.
        if arm.entry.baseline is None and first.baseline != arm.name:
            arm.baseline = first.name


def _named_baseline(arm: ResolvedArm, name: str, arms: list[ResolvedArm]) -> str | None:
    """Resolves the baseline that an arm names.

    If both were swept over the same list, they are matched value for value.
    """
    family = [other for other in arms if other.entry.name == name]
    if any(other is arm for other in family):
        matches = family[:1]
    else:
        exact = [other for other in arms if other.name == name]
        matches = exact or [other for other in family if other.varied.items() <= arm.varied.items()]
    if not matches:
        fix = suggest(name, (other.name for other in arms if other is not arm))
        raise BadInput(f"{arm.place}.baseline", f"No single arm is named '{name}'. {fix}")
    if matches[0] is arm and not arm.varied:
        raise BadInput(f"{arm.place}.baseline", "An arm cannot be its own baseline. Name another arm.")
    return None if matches[0] is arm else matches[0].name
