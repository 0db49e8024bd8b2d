"""The settings that can be flipped."""

from collections.abc import Mapping
from importlib import import_module

from flipbench.core.errors import BadInput, suggest
from flipbench.core.plugins.setting import Setting
from flipbench.core.study.model import Hook

# A setting's name starts with one of these modules of `flipbench.settings`, which lists it in `SETTINGS`.
FAMILIES = ("disk", "fsx", "iscsi", "lustre", "mount", "mountpoint", "nfs", "nvme", "ontap", "openzfs", "smb")


def family(name: str) -> list[Setting]:
    settings: list[Setting] = import_module(f"flipbench.settings.{name}").SETTINGS
    return settings


def all_settings() -> list[Setting]:
    return [setting for name in FAMILIES for setting in family(name) if setting.choosable]


def setting_named(name: str, hooks: Mapping[str, Hook]) -> Setting:
    hook = name.removeprefix("hook.")
    prefix = name.partition(".")[0]
    if prefix in FAMILIES:
        for setting in family(prefix):
            if setting.name == name:
                return setting
    if hook != name and hook in hooks:
        hook_setting: Setting = import_module("flipbench.settings.hook").HookSetting(hook, hooks[hook])
        return hook_setting
    if hook != name and not hooks:
        raise BadInput(f"settings.{name}", f"No such hook. Define it: hooks: {{{hook}: {{get: …, set: …}}}}.")
    known = [*(setting.name for setting in all_settings()), *(f"hook.{defined}" for defined in hooks)]
    raise BadInput(f"settings.{name}", f"Unknown setting. {suggest(name, known)}")
