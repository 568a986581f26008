"""EC2 instances. `instances` reads them, live or from a dump; `client` calls the API and loads boto3."""

from approver.sources.aws import instances
from approver.sources.aws.settings import AwsSettings


class Aws(AwsSettings):
    client = "approver.sources.aws.client:Ec2"
    export = instances.EXPORT
