"""Where clients and the relay run. Nothing here is billed by the hour: no NAT gateway, no interface endpoint."""

from aws_cdk import Fn, Tags
from aws_cdk import aws_ec2 as ec2
from constructs import Construct

from flipbench.targets.ports import ISCSI_PORT, NVME_PORT, SMB_PORT
from infra.nag import waive
from infra.parameters import Parameters, choose, only_if

_NFS_PORT = 2049
# NFSv3 needs the port mapper, mount, lock and status services as well.
_ONTAP_NFS_PORTS = [(111, 111), (635, 635), (_NFS_PORT, _NFS_PORT), (4045, 4046)]
_LUSTRE_PORTS = [(988, 988), (1018, 1023)]


def ontap_ingress(clients: str, relay: str) -> list[ec2.CfnSecurityGroup.IngressProperty]:
    """Returns the rules that let one security group use FSx for ONTAP's data protocols, and another its REST API."""
    rules = [(relay, "tcp", (443, 443))]
    rules += [(clients, "tcp", (port, port)) for port in (SMB_PORT, ISCSI_PORT, NVME_PORT)]
    rules += [(clients, protocol, ports) for protocol in ("tcp", "udp") for ports in _ONTAP_NFS_PORTS]
    return [
        ec2.CfnSecurityGroup.IngressProperty(
            source_security_group_id=source, ip_protocol=protocol, from_port=first, to_port=last
        )
        for source, protocol, (first, last) in rules
    ]


class Network(Construct):
    def __init__(self, scope: Construct, parameters: Parameters) -> None:
        super().__init__(scope, "Network")
        new_vpc, new_subnets = self._new_vpc(parameters)
        self.vpc = choose(parameters.new_vpc, new_vpc, parameters.vpc)
        # With commas between them.
        self.subnets = choose(parameters.new_vpc, ",".join(new_subnets), parameters.subnets)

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
        self.file_server_group = ec2.CfnSecurityGroup(
            self,
            "FileServers",
            vpc_id=self.vpc,
            group_description="The FSx file systems that flipbench studies create",
            security_group_ingress=ontap_ingress(self.client_group, self.relay_group),
        ).attr_group_id
        self._allow_lustre()

    def _allow_lustre(self) -> None:
        """Lets Lustre's servers connect to each other and to clients, and clients to them."""
        groups = {"Servers": self.file_server_group, "Clients": self.client_group}
        for source, destination in (("Clients", "Servers"), ("Servers", "Servers"), ("Servers", "Clients")):
            for first, last in _LUSTRE_PORTS:
                ec2.CfnSecurityGroupIngress(
                    self,
                    f"Lustre{source}To{destination}{first}",
                    group_id=groups[destination],
                    source_security_group_id=groups[source],
                    ip_protocol="tcp",
                    from_port=first,
                    to_port=last,
                    description="Lustre",
                )

    def _group(self, name: str, description: str) -> str:
        """Creates a security group with EC2's defaults (nothing in, everything out), and returns its id."""
        return ec2.CfnSecurityGroup(self, name, vpc_id=self.vpc, group_description=description).attr_group_id

    def _new_vpc(self, parameters: Parameters) -> tuple[str, list[str]]:
        """Makes a VPC unless one is given, and returns its id and its subnets'.

        Without zones, CloudFormation picks among those that have a default subnet, and fails if there is only one.
        """
        vpc = ec2.Vpc(
            self,
            "Vpc",
            ip_addresses=ec2.IpAddresses.cidr("10.213.0.0/20"),
            max_azs=2,
            nat_gateways=0,
            subnet_configuration=[
                ec2.SubnetConfiguration(
                    name="Public", subnet_type=ec2.SubnetType.PUBLIC, cidr_mask=22, map_public_ip_on_launch=True
                )
            ],
        )
        vpc.add_gateway_endpoint("S3", service=ec2.GatewayVpcEndpointAwsService.S3)
        for number, subnet in enumerate(vpc.public_subnets):
            resource = subnet.node.default_child
            assert isinstance(resource, ec2.CfnSubnet)
            any_zone = Fn.select(number, Fn.get_azs())
            resource.availability_zone = choose(parameters.has_zones, parameters.zones[number], any_zone)
        Tags.of(vpc).add("Name", parameters.name, priority=200)
        only_if(parameters.new_vpc, vpc)
        waive(vpc, "VPC7", "The VPC admits nothing from outside, and carries only the load that studies make.")
        return vpc.vpc_id, [subnet.subnet_id for subnet in vpc.public_subnets]
