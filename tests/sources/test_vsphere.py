import hashlib
import ssl
import time
from datetime import UTC, datetime

import pytest
from pyVim.task import WaitForTask
from pyVmomi import vim, vmodl

from approver.errors import SourceError
from approver.sources.vsphere.client import VCenter
from approver.sources.vsphere.settings import VSphere
from approver.sources.vsphere.vms import read_vm
from lab import pki
from lab.relay import Relay
from lab.servers import tls_server
from lab.vcenter import PASSWORD
from tests.world import UUID, VSPHERE

Collector = vmodl.query.PropertyCollector


@pytest.fixture
def calls():
    return []


@pytest.fixture
def source(vcenter, calls):
    return lambda **changes: VCenter(VSphere(**vcenter.settings(**changes)), lambda _, worked: calls.append(worked))


def by_name(cloud):
    return {record.names[0]: record for record in cloud.sweep().items.values()}


def test_vms_are_read_in_one_call_and_we_log_out(vcenter, source, calls):
    vm = vcenter.boot(0, "Worker-1", "192.0.2.1", "LocalHost")
    cloud = source()
    record = by_name(cloud)["worker-1"]
    assert (record.ips, record.guest_hostname, record.active) == (("192.0.2.1",), "localhost", True)
    assert (record.provider_id, record.started) == (f"vsphere://{vm.config.uuid}", vm.runtime.bootTime.timestamp())
    calls.clear()
    assert (len(cloud.sweep().items), calls) == (4, [True])
    assert len(vcenter.other_sessions()) == 1
    cloud.close()
    assert vcenter.other_sessions() == []


def test_folders_scope_with_their_subfolders_and_templates_are_dropped(vcenter, source):
    prod = vcenter.vm_folder.CreateFolder("prod")
    deep, template, off = (vcenter.boot(n, name, "192.0.2.1") for n, name in enumerate(("deep", "template", "off")))
    assert by_name(source(folders=["/DC0/vm/prod"])) == {}
    WaitForTask(prod.CreateFolder("workers").MoveIntoFolder_Task([deep]))
    WaitForTask(prod.MoveIntoFolder_Task([template, off]))
    for vm in (template, off):
        WaitForTask(vm.PowerOffVM_Task())
    template.MarkAsTemplate()
    found = by_name(source(folders=["/DC0/vm/prod/"]))
    assert {name: record.active for name, record in found.items()} == {"deep": True, "off": False}
    with pytest.raises(SourceError, match="there is no folder /DC0/vm/typo"):
        source(folders=["/DC0/vm/typo"]).sweep()


def test_an_expired_session_is_renewed_with_the_files_read_again(vcenter, source):
    cloud = source()
    cloud.sweep()
    vcenter.content.sessionManager.TerminateSession(vcenter.other_sessions())
    assert len(cloud.sweep().items) == 4
    vcenter.content.sessionManager.TerminateSession(vcenter.other_sessions())
    (vcenter.folder / "password").write_text("changed")
    with pytest.raises(SourceError, match="the login was refused"):
        cloud.sweep()


def rewriting_retrievals(cloud, monkeypatch, rewrite):
    """The simulator never pages or reports a fault in missingSet, so its real answers are rearranged."""
    call = cloud.session.call

    def rewritten(method, *arguments):
        retrieving = arguments and (isinstance(arguments[0], list) or arguments[0].startswith("token-"))
        return rewrite(lambda: call(method, *arguments), arguments) if retrieving else call(method, *arguments)

    monkeypatch.setattr(cloud.session, "call", rewritten)


def test_continuation_tokens_are_followed(source, monkeypatch):
    cloud, left, tokens = source(), [], []

    def one_at_a_time(retrieve, arguments):
        if isinstance(arguments[0], str):
            tokens.extend(arguments)
        else:
            left.extend(retrieve().objects)
        return Collector.RetrieveResult(objects=[left.pop()], token=f"token-{len(left)}" if left else None)

    rewriting_retrievals(cloud, monkeypatch, one_at_a_time)
    assert len(cloud.sweep().items) == 4
    assert tokens == ["token-3", "token-2", "token-1"]


def test_an_expiry_inside_missing_set_is_not_taken_for_missing_data(vcenter, source, monkeypatch):
    cloud, faults = source(), [vim.fault.NotAuthenticated()]

    def expired_once(retrieve, _):
        result = retrieve()
        if faults:
            result.objects[-1].propSet = []
            result.objects[-1].missingSet = [Collector.MissingProperty(path="name", fault=faults.pop())]
        return result

    rewriting_retrievals(cloud, monkeypatch, expired_once)
    assert len(cloud.sweep().items) == 4
    assert len(vcenter.other_sessions()) == 2


def test_a_wrong_password_is_tried_once_until_the_file_changes(vcenter, source, calls):
    (vcenter.folder / "password").write_text("not-the-password\n")
    cloud = source()
    for _ in range(3):
        with pytest.raises(SourceError, match="the login was refused") as error:
            cloud.sweep()
    assert "not-the-password" not in str(error.value)
    assert calls.count(False) == 1
    (vcenter.folder / "password").write_bytes(f"{PASSWORD}\r\n".encode("utf-8-sig"))
    assert len(cloud.sweep().items) == 4


def test_tls_is_verified_before_any_login(vcenter, source, tmp_path):
    other_ca, _ = pki.authority("other").save(tmp_path / "other")
    for wrong, cause in (
        ({"caFile": None}, "does not verify"),
        ({"caFile": str(other_ca)}, "does not verify"),
        ({"caFile": None, "thumbprint": "00" * 32}, "has the thumbprint"),
    ):
        with pytest.raises(SourceError, match=cause):
            source(**wrong).sweep()
    assert vcenter.other_sessions() == []
    der = ssl.PEM_cert_to_DER_cert((vcenter.folder / "vcenter.crt").read_text())
    prints = (hashlib.sha1(der).digest().hex(":").upper(), hashlib.sha256(der).hexdigest())
    for right in (*({"thumbprint": one} for one in prints), {"insecure": True}):
        assert len(source(caFile=None, **right).sweep().items) == 4


def test_properties_that_the_simulator_leaves_unset():
    config = vim.net.IpConfigInfo(ipAddress=[vim.net.IpConfigInfo.IpAddress(ipAddress="192.0.2.2")])
    adapters = [
        vim.vm.GuestInfo.NicInfo(deviceConfigId=4000, ipAddress=["192.0.2.1", "fe80::1"], ipConfig=config),
        vim.vm.GuestInfo.NicInfo(deviceConfigId=-1, ipAddress=["192.0.2.66"]),
    ]
    created = datetime(2026, 1, 1, tzinfo=UTC)
    properties = {"name": "a%2fb", "config.uuid": UUID, "guest.net": adapters, "config.createDate": created}
    record = read_vm(VSphere(**VSPHERE[0]), "vm-1", properties)
    assert (record.ips, record.started) == (("192.0.2.1", "192.0.2.2"), created.timestamp())
    assert (record.label, record.names) == ("VM a/b (vm-1)", ())


def test_an_idle_connection_that_a_firewall_dropped_is_not_reused(vcenter, source):
    with Relay(vcenter.port) as firewall:
        cloud = source(server=f"127.0.0.1:{firewall.port}")
        before = cloud.sweep().items
        firewall.drop_connections()
        time.sleep(2.5)
        assert cloud.sweep().items == before


def test_a_proxys_html_page_is_an_outage(vcenter, source):
    page = b"HTTP/1.1 500 Oops\r\nContent-Length: 30\r\n\r\n<html><body>oops</body></html>"
    files = vcenter.folder / "vcenter.crt", vcenter.folder / "vcenter.key"
    with tls_server(files, answer=page) as port, pytest.raises(SourceError, match="check the server and any proxy"):
        source(server=f"127.0.0.1:{port}").sweep()
