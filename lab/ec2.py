"""moto's server, with one VPC to launch instances in."""

import sys
from pathlib import Path
from typing import Any

import boto3
import urllib3

from lab.objects import Json
from lab.processes import Process, free_port, is_listening

REGION = "us-east-2"
SETTINGS = {"region": REGION, "clusterName": "prod"}
ACCESS_KEY, SECRET_KEY = "AKIALABACCESSKEY0000", "lab-secret-access-key"


def environment(url: str) -> dict[str, str]:
    return {"AWS_ENDPOINT_URL": url, "AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}


def provider_id(instance: Json) -> str:
    return f"aws:///{instance['Placement']['AvailabilityZone']}/{instance['InstanceId']}"


class Moto(Process):
    def __init__(self, folder: Path) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.env = environment(self.url)
        command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
        super().__init__(command, folder / "moto.log", {"MOTO_EC2_LOAD_DEFAULT_AMIS": "false"})
        self.wait_until(lambda: is_listening(port), "listening")
        self.ec2 = self.client("ec2")
        self.reset()

    def client(self, service: Any, region: str = REGION, **keys: str) -> Any:
        keys = keys or {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
        return boto3.Session(**keys).client(service, region, endpoint_url=self.url)  # type: ignore[arg-type]

    def reset(self) -> None:
        urllib3.request("POST", f"{self.url}/moto-api/reset")
        self.new_vpc()

    def new_vpc(self) -> None:
        self.vpc = self.ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        self.subnet = self.ec2.create_subnet(VpcId=self.vpc, CidrBlock="10.0.0.0/16")["Subnet"]["SubnetId"]

    def launch(self, ip: str = "", cluster: str = "prod", count: int = 1, client: Any = None) -> list[Json]:
        """Launch into our VPC, or with a `client` into the default one of its region and account."""
        tags = [{"ResourceType": "instance", "Tags": [{"Key": f"kubernetes.io/cluster/{cluster}", "Value": "owned"}]}]
        where = ({} if client else {"SubnetId": self.subnet}) | ({"PrivateIpAddress": ip} if ip else {})
        launched: list[Json] = (client or self.ec2).run_instances(
            ImageId="ami-12345678", MinCount=count, MaxCount=count, TagSpecifications=tags, **where
        )["Instances"]
        return launched
