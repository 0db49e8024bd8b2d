"""Where clients and the relay run. Nothing here is billed by the hour: no NAT gateway, no interface endpoint."""

from aws_cdk import aws_ec2 as ec2
from constructs import Construct

from infra.nag import waive
from infra.options import Options

_NFS_PORT = 2049


class Network(Construct):
    def __init__(self, scope: Construct, options: Options) -> None:
        super().__init__(scope, "Network")
        if options.vpc:
            self.vpc, self.subnets = options.vpc, list(options.subnets)
        else:
            self.vpc, self.subnets = self._new_vpc(options.zones.split(",") if options.zones else None)

        self.client_group = self._group("Clients", "flipbench clients, and the EFS mount targets of its studies")
        ec2.CfnSecurityGroupIngress(
            self,
            "NfsAmongClients",
            group_id=self.client_group,
            source_security_group_id=self.client_group,
            ip_protocol="tcp",
            from_port=_NFS_PORT,
            to_port=_NFS_PORT,
            description="From clients to the EFS mount targets that share their group",
        )
        self.relay_group = self._group("Relay", "The flipbench function that calls ONTAP REST")

    def _group(self, name: str, description: str) -> str:
        """Creates a security group with EC2's defaults (nothing in, everything out), and returns its id."""
        return ec2.CfnSecurityGroup(self, name, vpc_id=self.vpc, group_description=description).attr_group_id

    def _new_vpc(self, zones: list[str] | None) -> tuple[str, list[str]]:
        """Makes a VPC, and returns its id and its subnets'.

        Without `zones`, CloudFormation picks among those that have a default subnet, and fails if there is only one.
        """
        vpc = ec2.Vpc(
            self,
            "Vpc",
            ip_addresses=ec2.IpAddresses.cidr("10.213.0.0/20"),
            availability_zones=zones,
            max_azs=None if zones else 2,
            nat_gateways=0,
            subnet_configuration=[
                ec2.SubnetConfiguration(
                    name="Public", subnet_type=ec2.SubnetType.PUBLIC, cidr_mask=22, map_public_ip_on_launch=True
                )
            ],
        )
        vpc.add_gateway_endpoint("S3", service=ec2.GatewayVpcEndpointAwsService.S3)
        waive(vpc, "VPC7", "The VPC admits nothing from outside, and carries only the load that studies make.")
        return vpc.vpc_id, [subnet.subnet_id for subnet in vpc.public_subnets]
