"""EC2 instances. `instances` reads them, live or from a dump; `client` calls the API and loads boto3."""

from collections.abc import Iterable

from approver.model.sources import Meter
from approver.sources.aws import instances
from approver.sources.aws.settings import AwsSettings
from approver.sources.interface import Cloud, Inventory, Sweep


class Aws(AwsSettings):
    export = instances.EXPORT

    def inventories(self) -> Iterable[Inventory]:
        return [Sweep(self.source, self._connect)]

    def _connect(self, meter: Meter) -> Cloud:
        from approver.sources.aws.client import Ec2

        return Ec2(self, meter)
