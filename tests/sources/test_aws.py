from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from botocore.session import Session
from botocore.stub import ANY, Stubber

from approver.errors import SourceError
from approver.sources.aws import Aws, client, instances
from approver.sources.aws.client import Ec2
from lab import ec2
from lab.proxy import Proxy, Refuse
from tests.world import instance

THROTTLED = (
    b"<Response><Errors><Error><Code>RequestLimitExceeded</Code><Message>%s</Message></Error></Errors></Response>"
)


@pytest.fixture
def relay(moto, monkeypatch):
    with Proxy(urlsplit(moto.url).port) as relay:
        for name, value in ec2.environment(relay.url).items():
            monkeypatch.setenv(name, value)
        yield relay


@pytest.fixture
def source(relay):
    return lambda **changes: Ec2(Aws(**ec2.SETTINGS | changes), lambda *_: None)


def actions(relay):
    return [parse_qs(call.body.decode())["Action"][0] for call in relay.calls]


def test_every_interface_address_and_dhcp_domain_is_read(moto, source):
    options = moto.ec2.create_dhcp_options(
        DhcpConfigurations=[{"Key": "domain-name", "Values": ["a.example B.example"]}]
    )
    moto.ec2.associate_dhcp_options(DhcpOptionsId=options["DhcpOptions"]["DhcpOptionsId"], VpcId=moto.vpc)
    identifier = moto.launch("10.0.0.11")[0]["InstanceId"]
    second = moto.ec2.create_network_interface(SubnetId=moto.subnet, PrivateIpAddress="10.0.0.12")["NetworkInterface"]
    moto.ec2.assign_private_ip_addresses(
        NetworkInterfaceId=second["NetworkInterfaceId"], PrivateIpAddresses=["10.0.0.13"]
    )
    moto.ec2.attach_network_interface(
        NetworkInterfaceId=second["NetworkInterfaceId"], InstanceId=identifier, DeviceIndex=1
    )
    (record,) = source().sweep().items.values()
    assert record.ips == ("10.0.0.11", "10.0.0.12", "10.0.0.13")
    domain = "us-east-2.compute.internal"
    assert record.names == (identifier, f"{identifier}.{domain}", f"ip-10-0-0-11.{domain}")
    assert (record.domains, record.active) == (("a.example", "b.example"), True)


def test_public_and_ipv6_addresses_count_and_a_detaching_interface_does_not():
    association = {"PublicIp": "203.0.113.1", "PublicDnsName": "ec2-x.amazonaws.com"}
    interfaces = [
        {"Ipv6Addresses": [{"Ipv6Address": "2001:DB8::0001"}], "PrivateIpAddresses": [{"Association": association}]},
        {"PrivateIpAddress": "10.0.0.9", "Attachment": {"Status": "detaching"}},
    ]
    found = [instance("i-1", "10.0.0.1", NetworkInterfaces=interfaces)]
    (record,) = instances.records(instances.UNSCOPED_DUMP, found, {}).values()
    assert (record.ips, record.aliases) == (("10.0.0.1", "2001:db8::1", "203.0.113.1"), ("ec2-x.amazonaws.com",))


def test_only_instances_in_scope_are_shown(moto, source):
    (ours,), (stopped,), (gone,) = moto.launch(), moto.launch(), moto.launch()
    moto.launch(cluster="production")
    (elsewhere,) = moto.launch(client=moto.ec2)
    moto.ec2.stop_instances(InstanceIds=[stopped["InstanceId"]])
    moto.ec2.terminate_instances(InstanceIds=[gone["InstanceId"]])
    shown = {key: record.status for key, record in source(vpcId=moto.vpc).sweep().items.items()}
    assert shown == {ours["InstanceId"]: "running", stopped["InstanceId"]: "stopped", gone["InstanceId"]: "terminated"}
    assert source().sweep().items.keys() == {*shown, elsewhere["InstanceId"]}


def test_another_account_and_region_through_a_role_whose_credentials_refresh(moto, relay, source, monkeypatch):
    role = "arn:aws:iam::222222222222:role/reader"
    keys = moto.client("sts").assume_role(RoleArn=role, RoleSessionName="test")["Credentials"]
    theirs = moto.client("ec2", "eu-west-1", aws_access_key_id=keys["AccessKeyId"], aws_secret_access_key="x")
    (launched,), _ = moto.launch(client=theirs), moto.launch()
    cloud = source(roleArn=role, region="eu-west-1")
    assert list(cloud.sweep().items) == [launched["InstanceId"]]
    cloud.sweep()
    assert actions(relay).count("AssumeRole") == 1
    credentials = cloud.client._get_credentials()
    monkeypatch.setattr(credentials, "_expiry_time", datetime.now(UTC) + timedelta(seconds=1))
    monkeypatch.setattr(credentials._refresh_using.__self__, "_cache", {})
    assert list(cloud.sweep().items) == [launched["InstanceId"]]
    assert actions(relay).count("AssumeRole") == 2


def test_throttling_is_retried_and_then_reported_without_awss_text(moto, relay, source):
    moto.launch()
    relay.fault = lambda _: Refuse(503, body=THROTTLED % b"") if len(relay.calls) == 1 else None
    assert len(source().sweep().items) == 1
    relay.fault = lambda _: Refuse(503, body=THROTTLED % ec2.SECRET_KEY.encode())
    with pytest.raises(SourceError) as error:
        source().sweep()
    assert str(error.value) == "DescribeInstances failed with RequestLimitExceeded: the account is being throttled"


@pytest.mark.parametrize("fault", [Refuse(200, body=b"<html>"), Refuse(200, body=b"<html></html>"), Refuse(403)])
def test_an_answer_that_is_not_ec2s_is_an_error_and_not_an_empty_fleet(relay, source, fault):
    relay.fault = lambda _: fault
    with pytest.raises(SourceError):
        source().sweep()


def page(*found, token=None):
    return {"Reservations": [{"Instances": list(found)}]} | ({"NextToken": token} if token else {})


def test_an_empty_page_with_a_token_is_followed_and_a_large_fleet_is_swept_in_part(source, monkeypatch):
    cloud, (first, second, new) = source(), (instance(f"i-{n}", f"10.0.0.{n}", VpcId="") for n in (1, 2, 3))
    with Stubber(cloud.client) as stub:
        stub.add_response("describe_instances", page(first, token="a"))
        next_page = {"Filters": ANY, "IncludeManagedResources": True, "MaxResults": 1000, "NextToken": "a"}
        stub.add_response("describe_instances", page(token="b"), next_page)
        stub.add_response("describe_instances", page(second))
        whole = cloud.sweep()
        assert list(whole.items) == ["i-1", "i-2"]
        stub.add_response("describe_instances", page(new))
        partial = cloud.sweep()
        assert (list(partial.items), partial.as_of) == (["i-1", "i-2", "i-3"], whole.as_of)
        monkeypatch.setattr(client, "_WHOLE_SWEEP_SECONDS", 0)
        stub.add_response("describe_instances", page(new))
        assert list(cloud.sweep().items) == ["i-3"]


def test_a_failure_on_a_later_page_fails_the_whole_sweep(source):
    cloud = source()
    with Stubber(cloud.client) as stub:
        stub.add_response("describe_instances", page(token="a"))
        stub.add_client_error("describe_instances", "UnauthorizedOperation")
        with pytest.raises(SourceError, match="allow ec2:DescribeInstances"):
            cloud.sweep()


def test_instances_can_be_chosen_by_any_tags(moto, source):
    ours, near, _ = (moto.launch(cluster="unrelated")[0]["InstanceId"] for _ in range(3))
    for identifier, value in ((ours, "pro*"), (near, "prod")):
        moto.ec2.create_tags(Resources=[identifier], Tags=[{"Key": "eks:eks-cluster-name", "Value": value}])
    tags = {"eks:eks-cluster-name": "pro*"}
    assert list(source(clusterName=None, tags=tags).sweep().items) == [ours]
    assert not source(tags=tags).sweep().items


@pytest.mark.parametrize("role", [{}, {"roleArn": "arn:aws:iam::123456789012:role/other"}])
def test_web_identity_is_exchanged_at_the_regions_own_sts(relay, source, save, monkeypatch, role):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/reader")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(save("a-token", "token")))
    create, clients = Session.create_client, []
    monkeypatch.setattr(
        Session, "create_client", lambda *args, **more: clients.append(create(*args, **more)) or clients[-1]
    )
    source(**role).sweep()
    assert actions(relay)[0] == "AssumeRoleWithWebIdentity"
    assert {client.meta.region_name for client in clients} == {ec2.REGION}
