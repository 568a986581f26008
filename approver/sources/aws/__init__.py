"""EC2 instances. `instances` reads them, live or from a dump; `client` calls the API and loads boto3."""

from approver.sources.aws.entry import Aws

__all__ = ["Aws"]
