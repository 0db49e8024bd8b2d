"""What can be checked on this machine before a study changes anything."""

import os
import shutil
import subprocess

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.fio.options import SYNC_ENGINES
from flipbench.core.planning.plan import Plan
from flipbench.core.study.model import Study
from flipbench.workflow.engines.local.mounting import check_mounting

_INSTALL_FIO = {
    "apt-get": "sudo apt-get install fio",
    "dnf": "sudo dnf install fio fio-engine-libaio",
    "brew": "brew install fio",
    "winget": "winget install fio.fio",
}
# Room for the file system's own needs.
_SPARE_SHARE = 0.02


class NeedsAws(BadInput):
    """The study's clients or storage are on AWS, so this machine cannot run it."""


def preflight(study: Study, plan: Plan) -> None:
    if plan.rig.remote:
        message = "This study runs on AWS. Send it to the service with --api URL, or set FLIPBENCH_API."
        if all(target.server_to_mount for target in plan.rig.targets):
            message += " To mount the target on this machine, write `clients: local`."
        raise NeedsAws("clients" if "clients" in study.model_fields_set else "target.kind", message)
    check_mounting(plan)
    _check_folders(study, plan)
    for name, hook in study.hooks.items():
        if hook.cwd and not os.path.isdir(hook.cwd):
            raise BadInput(f"hooks.{name}.cwd", f"{hook.cwd} is not a folder. Create it, or correct the path.")
    if not all(workload.is_command for workload in plan.workloads):
        _check_fio(plan)


def _check_folders(study: Study, plan: Plan) -> None:
    needed: dict[int, int] = {}
    for number, target in enumerate(plan.rig.targets):
        if (path := target.local_path) is None:
            continue
        arms = (f"arms[{i}].target.path" for i, arm in enumerate(study.arms) if "path" in arm.target)
        place = "target.path" if study.target.get("path") == path else next(arms, "target.path")
        if not os.path.isdir(path):
            what = "is not a folder" if os.path.exists(path) else "does not exist"
            raise BadInput(place, f"{path} {what}. Create or mount the folder, or correct the path.")
        if not os.access(path, os.W_OK | os.X_OK):
            raise BadInput(place, f"{path} is not writable. Choose a folder that you can write in.")
        device, free = os.stat(path).st_dev, shutil.disk_usage(path).free
        needed[device] = needed.get(device, 0) + plan.space_bytes(number, 0)
        if needed[device] * (1 + _SPARE_SHARE) > free:
            raise BadInput(
                place,
                f"Too little space: the study's files need {units.format_bytes(needed[device])}, and {path} has "
                f"{units.format_bytes(free)} free. Lower size or numjobs, or free some space.",
            )


def _check_fio(plan: Plan) -> None:
    fio = shutil.which("fio")
    if fio is None:
        command = next((command for tool, command in _INSTALL_FIO.items() if shutil.which(tool)), None)
        raise BadInput("fio", f"It is not on PATH. Install it{f': {command}' if command else ' (3.x)'}.")
    engines = {str(job["ioengine"]) for w in plan.workloads for cell in w.cells for job in cell.jobs}
    if unusual := engines - set(SYNC_ENGINES):
        available = subprocess.run([fio, "--enghelp"], capture_output=True, text=True, check=False).stdout
        for engine in sorted(unusual - set(available.split())):
            raise BadInput("ioengine", f"This fio has no {engine} engine. Install it, or set another ioengine.")
