"""Something to measure in a fresh account: the smallest FSx for ONTAP, in the service's first subnet.

CloudFormation cannot make a workgroup SMB server. `flipbench.targets.ontap.lab` adds it afterwards, through ONTAP REST.
"""

import aws_cdk as cdk
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_fsx as fsx
from aws_cdk import aws_secretsmanager as secrets
from constructs import Construct

from infra.nag import waive
from infra.names import Names
from infra.network import ontap_ingress
from infra.parameters import name_parameter

_VOLUME_MB = 512 * 1024


class Lab(cdk.Stack):
    def __init__(self, scope: Construct) -> None:
        description = "flipbench lab: FSx for ONTAP, about 0.30 USD an hour in us-east-1 until it is destroyed"
        super().__init__(scope, "flipbench-lab", description=description)
        self._names = Names(name_parameter(self))

        # The file system needs its password before it has an id, and the admin secret must name that id.
        password = self._secret("AdminPassword", generate_secret_string=_generated())
        password_text = cdk.SecretValue.secrets_manager(password.ref, json_field="password").unsafe_unwrap()
        subnet = cdk.Fn.select(0, cdk.Fn.split(",", self._imported("Subnets")))
        file_system = fsx.CfnFileSystem(
            self,
            "FileSystem",
            file_system_type="ONTAP",
            storage_capacity=1024,
            subnet_ids=[subnet],
            security_group_ids=[self._security_group()],
            ontap_configuration=fsx.CfnFileSystem.OntapConfigurationProperty(
                deployment_type="SINGLE_AZ_1",
                throughput_capacity=128,
                automatic_backup_retention_days=0,
                fsx_admin_password=password_text,
            ),
            tags=[cdk.CfnTag(key="flipbench", value="allowed"), cdk.CfnTag(key="Name", value=cdk.Aws.STACK_NAME)],
        )
        svm = fsx.CfnStorageVirtualMachine(
            self, "Svm", file_system_id=file_system.ref, name="lab", root_volume_security_style="UNIX"
        )
        nfs_volume, smb_volume = self._volume(svm, "nfs", "UNIX"), self._volume(svm, "smb", "NTFS")

        admin = {"username": "fsxadmin", "password": password_text, "server": file_system.ref}
        self._secret("AdminSecret", name="flipbench/ontap-lab", secret_string=self.to_json_string(admin))
        user = {"username": "bench", "domain": "LAB", "server": file_system.ref}
        self._secret(
            "SmbSecret", name="flipbench/smb-lab", generate_secret_string=_generated(self.to_json_string(user))
        )

        outputs = {
            "FileSystem": file_system.ref,
            "NfsVolume": nfs_volume,
            "SmbVolume": smb_volume,
            "Share": "bench",
            "AdminSecret": "flipbench/ontap-lab",
            "SmbSecret": "flipbench/smb-lab",
        }
        for key, value in outputs.items():
            cdk.CfnOutput(self, f"{key}Output", key=key, value=value)

    def _imported(self, output: str) -> str:
        return cdk.Fn.import_value(self._names.of(output))

    def _secret(
        self,
        key: str,
        name: str | None = None,
        secret_string: str | None = None,
        generate_secret_string: secrets.CfnSecret.GenerateSecretStringProperty | None = None,
    ) -> secrets.CfnSecret:
        secret = secrets.CfnSecret(
            self, key, name=name, secret_string=secret_string, generate_secret_string=generate_secret_string
        )
        secret.apply_removal_policy(cdk.RemovalPolicy.DESTROY)
        waive(secret, "SMG4", "The lab holds only test data and lasts for hours. Its passwords go with it.")
        return secret

    def _security_group(self) -> str:
        clients, relay = self._imported("ClientSecurityGroup"), self._imported("RelaySecurityGroup")
        return ec2.CfnSecurityGroup(
            self,
            "SecurityGroup",
            vpc_id=self._imported("Vpc"),
            group_description="The flipbench lab: NFS and SMB from clients, and REST from the relay",
            security_group_ingress=ontap_ingress(clients, relay),
        ).attr_group_id

    def _volume(self, svm: fsx.CfnStorageVirtualMachine, name: str, security_style: str) -> str:
        return fsx.CfnVolume(
            self,
            f"{name.title()}Volume",
            name=name,
            volume_type="ONTAP",
            ontap_configuration=fsx.CfnVolume.OntapConfigurationProperty(
                storage_virtual_machine_id=svm.ref,
                junction_path=f"/{name}",
                size_in_megabytes=str(_VOLUME_MB),
                security_style=security_style,
                storage_efficiency_enabled="false",
                # Snapshots would keep every overwritten block of a write workload.
                snapshot_policy="none",
                tiering_policy=fsx.CfnVolume.TieringPolicyProperty(name="NONE"),
            ),
        ).ref


def _generated(template: str = "{}") -> secrets.CfnSecret.GenerateSecretStringProperty:
    """Returns the rules for a generated password.

    Capitals, small letters and digits meet ONTAP's rules, and need no quoting inside JSON.
    """
    return secrets.CfnSecret.GenerateSecretStringProperty(
        secret_string_template=template,
        generate_string_key="password",
        password_length=32,
        exclude_punctuation=True,
        require_each_included_type=True,
    )
