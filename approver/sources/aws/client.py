"""Sweep one region of one account through boto3."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import boto3
import botocore.session
from botocore.config import Config
from botocore.credentials import (
    AssumeRoleCredentialFetcher,
    CredentialProvider,
    CredentialResolver,
    DeferredRefreshableCredentials,
)
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from botocore.parsers import ResponseParserError

from approver.errors import SourceError
from approver.kube.fields import Json, entries, text
from approver.model.inventory import Item
from approver.model.names import usable
from approver.model.sources import Listed, Meter
from approver.model.times import format_time
from approver.sources.aws import instances
from approver.sources.aws.settings import AwsSettings
from approver.sources.budget import TIMEOUT, Budget, interval_for

if TYPE_CHECKING:
    from mypy_boto3_ec2 import EC2Client

_CONFIG = Config(connect_timeout=5, read_timeout=TIMEOUT, retries={"mode": "adaptive", "total_max_attempts": 3})
_DOMAIN_SECONDS = 600
# A fleet of more pages than this cannot be swept every 10 s within the budget. It is swept whole just often
# enough to stay fresh, and in between only for instances that started lately.
_SMALL_FLEET_PAGES = 2
_WHOLE_SWEEP_SECONDS = 45
_REMEDIES = {
    "UnauthorizedOperation": "allow ec2:DescribeInstances, ec2:DescribeVpcs and ec2:DescribeDhcpOptions",
    "AccessDenied": "check that the role's trust policy allows sts:AssumeRole",
    "RequestLimitExceeded": "the account is being throttled",
    "NoCredentialsError": "no AWS credentials were found",
    "EndpointConnectionError": "the endpoint cannot be reached",
}


class _AssumedRole(CredentialProvider):
    def __init__(self, base: botocore.session.Session, entry: AwsSettings) -> None:
        credentials = base.get_credentials()
        if credentials is None:
            raise NoCredentialsError

        def sts(service: str, **keys: Any) -> Any:
            return base.create_client(service, region_name=entry.region, config=_CONFIG, **keys)

        self._fetcher = AssumeRoleCredentialFetcher(
            sts, credentials, entry.role_arn or "", extra_args={"RoleSessionName": "csr-approver"}
        )

    def load(self) -> DeferredRefreshableCredentials:
        return DeferredRefreshableCredentials(self._fetcher.fetch_credentials, "assume-role")


class Ec2:
    def __init__(self, entry: AwsSettings, meter: Meter) -> None:
        self.source = entry.source
        self.interval = interval_for(1)
        self._entry = entry
        self._meter = meter
        self._budget = Budget()
        self._clock = self._budget.clock
        self._domains: dict[str, tuple[str, ...]] = {}
        self._domains_at = 0.0
        self._large_fleet: Listed | None = None
        self._sent_at = 0.0

    @cached_property
    def client(self) -> "EC2Client":
        session = self._session()
        if self._entry.role_arn:
            role = _AssumedRole(self._session(), self._entry)
            session.register_component("credential_provider", CredentialResolver([role]))
        client = boto3.Session(botocore_session=session).client("ec2", self._entry.region, config=_CONFIG)
        # These hooks run for each attempt, so retries count against the budget too.
        client.meta.events.register_last("before-send", self._before_send)
        client.meta.events.register("response-received", self._after_send)
        return client

    def _session(self) -> botocore.session.Session:
        session = botocore.session.Session()
        # Else web-identity credentials come from the global STS, which private and non-default regions lack.
        session.set_config_variable("region", self._entry.region)
        return session

    def _before_send(self, **_: Any) -> None:
        self._budget.spend()
        self._sent_at = self._clock.elapsed()

    def _after_send(self, response_dict: Json | None, **_: Any) -> None:
        self._meter(
            self._clock.elapsed() - self._sent_at, response_dict is not None and response_dict["status_code"] < 300
        )

    def sweep(self) -> Listed:
        try:
            return self._sweep(self._clock.now())
        except ClientError as error:
            # AWS's own messages can quote keys, so only the code is passed on.
            code, what = text(error.response, "Error", "Code"), error.operation_name
        except (BotoCoreError, OSError, ValueError, RuntimeError, ResponseParserError) as error:
            code, what = type(error).__name__, "the call"
        if code != "RequestLimitExceeded":
            self.close()  # The next client reads the credentials anew.
        raise SourceError(f"{what} failed with {code}: {_REMEDIES.get(code, 'check the credentials and the network')}")

    def close(self) -> None:
        if client := self.__dict__.pop("client", None):
            client.close()

    def _sweep(self, now: float) -> Listed:
        whole = self._large_fleet
        if whole and now - whole.as_of < _WHOLE_SWEEP_SECONDS:
            minutes = [f"{format_time(now - 60 * ago)[:16]}*" for ago in range(-1, 6)]
            recent, _ = self._read([{"Name": "launch-time", "Values": minutes}])
            self._large_fleet = replace(whole, items={**whole.items, **recent})
            return self._large_fleet
        items, pages = self._read([])
        listed = Listed(self.source.name, items, as_of=now)
        self._large_fleet = listed if pages > _SMALL_FLEET_PAGES else None
        self.interval = interval_for(min(pages, _SMALL_FLEET_PAGES))
        return listed

    def _read(self, narrower: list[Json]) -> tuple[dict[str, Item], int]:
        entry = self._entry
        filters = [
            *([{"Name": "tag-key", "Values": [entry.cluster_tag, instances.LEGACY_TAG]}] if entry.cluster_name else []),
            *({"Name": f"tag:{key}", "Values": [_as_filter(value)]} for key, value in (entry.tags or {}).items()),
            *narrower,
        ]
        items: dict[str, Item] = {}
        pages = 0
        for page in self._instance_pages(filters):
            pages += 1
            if not page.keys() & {"Reservations", "NextToken"}:
                # botocore reads any XML, such as a proxy's page, as an answer with nothing in it.
                raise SourceError("the answer is not a list of instances; check the endpoint and any proxy")
            found = [instance for instance in instances.instances_of(page) if instances.in_scope(instance, entry)]
            self._learn_domains({text(instance, "VpcId") for instance in found} - {""})
            items |= instances.records(self.source, found, self._domains)
        return items, pages

    def _instance_pages(self, filters: list[Json]) -> Iterator[Json]:
        parts: list[list[Json]] = [[]]
        if vpc := self._entry.vpc_id:
            # A terminated instance has no VPC any more, so it takes a call of its own.
            parts = [[{"Name": "vpc-id", "Values": [vpc]}], [{"Name": "instance-state-name", "Values": ["terminated"]}]]
        for part in parts:
            # Without the flag, EC2 can leave out the instances of EKS Auto Mode.
            yield from self._pages("describe_instances", Filters=filters + part, IncludeManagedResources=True)

    def _pages(self, operation: Any, **arguments: Any) -> Iterator[Json]:
        yield from self.client.get_paginator(operation).paginate(**arguments, PaginationConfig={"PageSize": 1000})

    def _learn_domains(self, vpcs: set[str]) -> None:
        if not vpcs or (vpcs <= self._domains.keys() and self._clock.elapsed() - self._domains_at < _DOMAIN_SECONDS):
            return
        by_options = {
            text(options, "DhcpOptionsId"): _domain_list(options)
            for page in self._pages("describe_dhcp_options")
            for options in entries(page, "DhcpOptions")
        }
        self._domains = dict.fromkeys(vpcs, ()) | {
            text(vpc, "VpcId"): by_options.get(text(vpc, "DhcpOptionsId"), ())
            for page in self._pages("describe_vpcs")
            for vpc in entries(page, "Vpcs")
        }
        self._domains_at = self._clock.elapsed()


def _as_filter(value: str) -> str:
    """Replace EC2's wildcard characters with `?`. The exact value is compared after the instances are fetched."""
    return re.sub(r"[*\\]", "?", value)


def _domain_list(options: Json) -> tuple[str, ...]:
    settings = [entry for entry in entries(options, "DhcpConfigurations") if text(entry, "Key") == "domain-name"]
    values = " ".join(text(value, "Value") for entry in settings for value in entries(entry, "Values"))
    return usable(values.split())[0]
