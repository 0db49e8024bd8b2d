"""What a client is given: the two SSM documents, and a role that can hand in results and little else."""

from pathlib import Path

from aws_cdk import Aws
from aws_cdk import aws_iam as iam
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_ssm as ssm
from constructs import Construct

from flipbench.deployment.downloads import PLACEHOLDERS
from flipbench.workflow.engines.cloud import lent_secrets
from infra import buckets
from infra.nag import waive_wildcards
from infra.names import Names, arn

_SCRIPTS = Path(__file__).parents[1] / "runner" / "documents"
_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}"
_SECRET = rf"{lent_secrets.PREFIX}/[A-Za-z0-9/_+=.@-]{{1,490}}"
# SSM pastes parameters into the script, so no pattern lets through what a shell would read as syntax.
_PARAMETERS = {
    "Study": (_NAME, "The study's id."),
    "Task": (_NAME, "The task's name."),
    "Secrets": (f"(none|{_SECRET}(,{_SECRET})*)", "The study's copies of the secrets that the task needs, or none."),
    "Install": ("(true|false)", "Whether to install what is missing."),
    "Timeout": ("[1-9][0-9]{0,5}", "Seconds after which SSM ends the script."),
}
# AmazonSSMManagedInstanceCore would also let a client read every parameter in the account.
_AGENT_ACTIONS = [
    "ssm:UpdateInstanceInformation",
    "ssm:ListInstanceAssociations",
    "ssmmessages:CreateControlChannel",
    "ssmmessages:CreateDataChannel",
    "ssmmessages:OpenControlChannel",
    "ssmmessages:OpenDataChannel",
    "ec2messages:AcknowledgeMessage",
    "ec2messages:DeleteMessage",
    "ec2messages:FailMessage",
    "ec2messages:GetEndpoint",
    "ec2messages:GetMessages",
    "ec2messages:SendReply",
]


class Clients(Construct):
    def __init__(self, scope: Construct, names: Names, bucket: s3.IBucket) -> None:
        super().__init__(scope, "Clients")
        self._names, self._bucket = names, bucket
        self.linux_document = self._document("Linux", "linux.sh", "aws:runShellScript")
        self.windows_document = self._document("Windows", "windows.ps1", "aws:runPowerShellScript")

        statements = [
            iam.PolicyStatement(
                actions=["s3:GetObject"],
                resources=[bucket.arn_for_objects("assets/*"), bucket.arn_for_objects("tasks/*")],
            ),
            iam.PolicyStatement(
                actions=["s3:PutObject", "s3:AbortMultipartUpload"],
                resources=[bucket.arn_for_objects("incoming/*")],
            ),
            # Only a study's own commands carry the names of its copies, and no client may list them.
            iam.PolicyStatement(
                actions=["secretsmanager:GetSecretValue"],
                resources=[arn("secretsmanager", f"secret:{lent_secrets.PREFIX}/{names.stack}/*")],
            ),
            *buckets.for_clients(names.stack),
        ]
        description = "For the role of an existing node that flipbench may use as a client"
        self.node_policy = iam.ManagedPolicy(self, "NodePolicy", description=description, statements=statements)
        agent = iam.PolicyStatement(actions=_AGENT_ACTIONS, resources=["*"])
        self.role = iam.Role(
            self,
            "Role",
            assumed_by=iam.ServicePrincipal("ec2.amazonaws.com"),
            managed_policies=[self.node_policy],
            inline_policies={"agent": iam.PolicyDocument(statements=[agent])},
        )
        self.instance_profile = iam.CfnInstanceProfile(self, "Profile", roles=[self.role.role_name]).ref
        waive_wildcards(self.node_policy, statements, "Objects and secrets are allowed by prefix.")
        waive_wildcards(self.role, [agent], "The SSM agent's channels have no ARN.")

    def _document(self, platform: str, script: str, action: str) -> str:
        text = (_SCRIPTS / script).read_text(encoding="utf-8")
        for placeholder, value in {
            "@BUCKET@": self._bucket.bucket_name,
            "@REGION@": Aws.REGION,
            **PLACEHOLDERS,
        }.items():
            text = text.replace(placeholder, value)
        step = {
            "name": "run",
            "action": action,
            "inputs": {"timeoutSeconds": "{{ Timeout }}", "runCommand": text.splitlines()},
        }
        content = {
            "schemaVersion": "2.2",
            "description": f"Runs one flipbench task on a {platform} client.",
            "parameters": {
                name: {"type": "String", "description": description, "allowedPattern": f"^{pattern}$"}
                for name, (pattern, description) in _PARAMETERS.items()
            },
            "mainSteps": [step],
        }
        name = self._names.of(platform.lower())
        return ssm.CfnDocument(
            self, platform, name=name, document_type="Command", update_method="NewVersion", content=content
        ).ref
