"""The harness's SSM agent, for Windows clients too: `Cloud(aws, folder, agent=WindowsAgent)`.

The document's own script runs under PowerShell 7 on a node that has its tools already. Mounts are folders, as on Linux.
"""

import shlex
import shutil

from tests.doubles.windows import pwsh
from tests.workflow.engines.cloud.shell_agent import ShellAgent

# Only fio for Windows has this engine.
_FIO = """for job; do :; done
[ ! -f "$job" ] || sed -i s/^ioengine=windowsaio/ioengine=libaio/ "$job"
exec {fio} "$@\""""


class WindowsImage:
    """moto has Windows images, but not the public parameter that names one."""

    service = "ssm"
    passes_on = True

    def GetParameter(self, request):
        if request["Name"] != "/aws/service/ami-windows-latest/Windows_Server-2022-English-Full-Base":
            return self.aws.moto("ssm", "GetParameter", request)
        images = self.aws.moto("ec2", "DescribeImages", {"Filters": [{"Name": "platform", "Values": ["windows"]}]})
        return {"Parameter": {"Value": images["Images"][0]["ImageId"]}}


class WindowsAgent(ShellAgent):
    def __init__(self, cloud, folder):
        # From here, and not from the workflow's thread, a missing PowerShell skips the test.
        pwsh.command("")
        super().__init__(cloud, folder)
        cloud.aws.add(WindowsImage())

    def start(self, invocation):
        if invocation.system != "windows":
            return super().start(invocation)
        drive = self.folder / "drives" / invocation.node
        programs, python = drive / "Program Files", shlex.quote(str(self.folder / "bin" / "python3"))
        pwsh.program(programs / "fio" / "fio.exe", "exit 1")
        pwsh.program(programs / "fio" / "fio", _FIO.format(fio=shutil.which("fio")))
        launch = f'PATH="$ProgramFiles/fio:$PATH" exec {python} "$@"'
        pwsh.program(programs / "flipbench" / "python" / "python.exe", launch)
        script, file = invocation.script, drive / f"{invocation.command}.ps1"
        file.write_text(script, encoding="ascii")
        invocation.system, invocation.script = "linux", pwsh.document_command(file, drive)
        try:
            return super().start(invocation)
        finally:
            invocation.system, invocation.script = "windows", script
