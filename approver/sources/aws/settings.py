"""The `aws` settings, and the source that they describe."""

import re
from typing import Annotated, Self

from pydantic import ConfigDict, model_validator

from approver.kube.fields import Json
from approver.model.inventory import Family, Role
from approver.model.sources import Source
from approver.sections.values import Text, shaped
from approver.sources.interface import CloudEntry

_RoleArn = Annotated[str, shaped(r"arn:[\w-]+:iam::[0-9]+:role/\S+", "arn:aws:iam::123456789012:role/x")]
_ClusterName = Annotated[str, shaped(r"[\w.:+=@-]+", "prod, the end of the tag kubernetes.io/cluster/prod")]


class AwsSettings(CloudEntry):
    model_config = ConfigDict(json_schema_extra={"anyOf": [{"required": ["clusterName"]}, {"required": ["tags"]}]})

    region: Annotated[str, shaped(r"[a-z]+(-[a-z]+)+-[0-9]+", "us-east-2")]
    cluster_name: _ClusterName | None = None
    """Instances must have the tag kubernetes.io/cluster/<clusterName>."""
    tags: dict[Text, str] | None = None
    """Instances must have all these tags, with exactly these values."""
    vpc_id: Annotated[str, shaped(r"vpc-\w+", "vpc-0a1b2c3d")] | None = None
    role_arn: _RoleArn | None = None

    @model_validator(mode="after")
    def _is_scoped(self) -> Self:
        if not (self.cluster_name or self.tags):
            raise ValueError("clusterName or tags is required")
        return self

    @classmethod
    def example_for(cls, provider_id: str) -> Json | None:
        if not provider_id.startswith("aws://"):
            return None
        region = re.search(r"/([a-z]+(?:-[a-z]+)+-[0-9]+)", provider_id)
        return {"region": region[1] if region else "us-east-2", "clusterName": "prod"}

    def __hash__(self) -> int:
        return hash(self.source_name)

    @property
    def cluster_tag(self) -> str:
        return f"kubernetes.io/cluster/{self.cluster_name}" if self.cluster_name else ""

    @property
    def _spelled_tags(self) -> list[str]:
        return sorted(f"{key}={value}" for key, value in (self.tags or {}).items())

    @property
    def source_name(self) -> str:
        account = self.role_arn.split(":")[4] if self.role_arn else None
        parts = (Family.AWS, account, self.region, self.cluster_name, ",".join(self._spelled_tags), self.vpc_id)
        return "/".join(filter(None, parts))

    @property
    def source(self) -> Source:
        tags = " and ".join(filter(None, (self.cluster_tag, *self._spelled_tags)))
        scope = f"EC2 instances tagged {tags} in {self.region}"
        scope += f" and {self.vpc_id}" if self.vpc_id else ""
        scope += f" as {self.role_arn}" if self.role_arn else ""
        return Source(self.source_name, Family.AWS, scope, Role.INSTANCE, polled=True)
