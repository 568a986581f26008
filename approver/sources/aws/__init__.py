"""EC2 instances. `instances` reads them, live or from a dump; `client` calls the API and loads boto3."""

from collections.abc import Iterable

from approver.model.sources import Meter
from approver.sources.aws import instances
from approver.sources.aws.settings import AwsSettings
from approver.sources.interface import Cloud, Inventory, Sweep


class Aws(AwsSettings):
    client = "approver.sources.aws.client:Ec2"
    export = instances.EXPORT
