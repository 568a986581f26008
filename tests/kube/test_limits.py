"""The limits for a workload cluster, at their edges."""

import asyncio

import pytest
import yaml

from approver.errors import InputError, TooLargeError
from approver.kube import limits
from approver.sources import admitted
from lab import objects
from tests.virtual import CLOCK, in_virtual_time


def hosts(content):
    return objects.plain("v1", "ConfigMap", "hosts", "kube-system", data={"hosts.yaml": content})


def test_the_longest_list_that_admit_may_write_is_read():
    recorded = {"admittedBy": "kubernetes-admin", "admittedAt": "2026-01-15T12:00:00Z", "reason": "rack 4"}
    entries = [{"name": f"worker-{n}.corp.example", "addresses": ["192.0.2.1"], **recorded} for n in range(2001)]
    assert len(admitted.read_entries(hosts(yaml.dump(entries[:2000])), is_limited=True)) == 2000
    with pytest.raises(InputError, match="2,000 entries"):
        admitted.read_entries(hosts(yaml.dump(entries)), is_limited=True)


def test_aliases_count_as_what_they_stand_for():
    few = "- {name: a, addresses: &both [192.0.2.1]}\n- {name: b, addresses: *both}"
    assert len(admitted.read_entries(hosts(few), is_limited=True)) == 2
    with pytest.raises(InputError, match="aliases written out"):
        admitted.read_entries(hosts(f"- name: &long {'x' * 100_000}\n" + "- name: *long\n" * 10), is_limited=True)


def test_many_small_values_are_refused_before_they_are_parsed():
    limits.check_values(b'"' + b"x" * 3_000_000 + b'"')
    with pytest.raises(TooLargeError, match="200,000 JSON values"):
        limits.check_values(b"[" + b"{}," * 150_000)


@in_virtual_time
async def test_a_cluster_that_never_stops_gets_a_tenth_of_the_time(monkeypatch):
    monkeypatch.setattr(limits, "SYSTEM_CLOCK", CLOCK)
    monkeypatch.setattr(CLOCK, "busy", CLOCK.elapsed)
    share, spent = limits.TimeShare(), 0
    while CLOCK.elapsed() < 1000:
        with share.counting():
            await asyncio.sleep(0.05)
        spent += 0.05
        await share.pause()
    assert spent == pytest.approx(103, abs=1)
