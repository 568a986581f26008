"""`csr-approver run`: watch CSRs, and approve or deny them."""

from dataclasses import replace
from typing import Any

import click
import uvloop

from approver.clock import SYSTEM_CLOCK
from approver.commands.output import report
from approver.commands.output.verdicts import show_verdicts
from approver.commands.reading import other_approvers
from approver.commands.reading.daemon_flags import election_of, fleet_guard_of, fleet_of
from approver.commands.reading.inputs import Inputs
from approver.commands.reading.installs import find_installs, leader_of
from approver.daemon.options import Options
from approver.daemon.start import run_daemon
from approver.errors import ApproverError, InputError, SourceError
from approver.kube.kubeconfig import in_pod
from approver.kube.lease import Election
from approver.log import log
from approver.model.request import precedence
from approver.model.text import show
from approver.telling.reporting import logs


def main(**given: Any) -> int:
    foreign = other_approvers.Foreign.take_from(given)
    output = logs.configure(given["log_format"], given["log_level"] or "info")
    click.get_current_context().call_on_close(output.flush)
    how = _options(given)
    # asyncio's own loop is slower, and fills 256 KB for each TLS connection, of which a fleet has hundreds.
    inputs = Inputs(
        given["config"], given["kubeconfig"], given["context"], loop_factory=uvloop.new_event_loop, pod_first=True
    )
    has_no_settings = not (inputs.config or foreign.has_settings or how.fleet)
    if has_no_settings and (inputs.pod_flags or not in_pod()) and (origin := inputs.settings_name):
        # Run by hand, it must not approve what the installed daemon would refuse.
        inputs.recover = given["recover"] and how.once
        settings = inputs.settings()
        settings = settings.with_recovery() if given["recover"] and not how.once else settings
        how = replace(how, withheld=inputs.withheld(settings) if inputs.is_remote else {})
    else:
        file = foreign.apply(inputs.settings_file(inputs.config), has_file=bool(inputs.config))
        settings, origin = foreign.keeping_their_proofs(file.validate()), file.name
        settings = settings.with_recovery(is_one_off=how.once) if given["recover"] else settings
    if not (in_pod() or how.once or how.dry_run or how.fleet):
        how = replace(how, election=_share_the_installs_lease(inputs, how.election))
    for warning in foreign.warnings:
        log.warning("risky setting", message=warning)
    judgements, fault = inputs.session.run(run_daemon(settings, origin, how, inputs.client, output))
    if not how.once:
        return 0
    judgements.sort(key=lambda judgement: precedence(judgement.request))
    empty = "No request was judged." if fault else "No request is pending."
    status = show_verdicts(
        report.rows_of(judgements), SYSTEM_CLOCK.now() + inputs.client.skew, given["output"] or "table", empty=empty
    )
    if fault:
        raise ApproverError(fault)
    return status


def _share_the_installs_lease(inputs: Inputs, asked_for: Election | None) -> Election | None:
    """Two approvers that do not share a Lease can give one host two names. Raises ApproverError beside a leader."""
    try:
        installs = [install for install in find_installs(inputs.session) if not install.is_fleet]
    except SourceError:
        return asked_for  # A daemon with rights of its own may not look, and one that starts in an outage must wait.
    for install in installs:
        if (flags := install.read_flags()) and (election := election_of(flags[0], install.namespace)):
            is_a_standby = asked_for and (asked_for.namespace, asked_for.name) == (election.namespace, election.name)
            if not is_a_standby and (leader := leader_of(inputs.session, election)):
                raise ApproverError(
                    f"csr-approver already runs in this cluster, and {show(leader)} leads. To see its verdicts, run "
                    "`csr-approver audit`. To decide beside it all the same, give --once or --dry-run."
                )
            asked_for = asked_for or election
    return asked_for


def _options(given: dict[str, Any]) -> Options:
    if given["fleet"] and given["once"]:
        raise InputError("--once settles one cluster, so it does not go with --fleet.")
    if given["fleet"] and given["certificate_interval"]:
        raise InputError(
            "A fleet's daemon dials no node, so --certificate-interval does not go with --fleet. "
            "Run `csr-approver certificates --all-clusters` instead."
        )
    tls = given["metrics_cert_file"], given["metrics_key_file"]
    if any(tls) and not all(tls):
        raise InputError("--metrics-cert-file and --metrics-key-file go together.")
    return Options(
        dry_run=given["dry_run"],
        once=given["once"],
        timeout=given["timeout"],
        nodes=given["nodes"],
        workers=given["workers"] or Options.workers,
        certificate_interval=0 if given["once"] else given["certificate_interval"] or 0,
        election=election_of(given),
        fleet=fleet_of(given),
        fleet_guard=fleet_guard_of(given),
        health_address=_address(given["health_probe_bind_address"] or ("0" if given["once"] else ":8081")),
        metrics_address=_address(given["metrics_bind_address"] or ("0" if given["once"] else ":8080")),
        metrics_tls=tls if all(tls) else None,
        metrics_tls_1_3=given["metrics_tls_1_3"],
        metrics_auth=given["metrics_auth"],
    )


def _address(text: str) -> tuple[str, int] | None:
    if text == "0":
        return None
    host, colon, port = text.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 65536):
        raise InputError(f"The bind address {text} should be like :8080 or 127.0.0.1:8080, or 0 for none.")
    return host.strip("[]"), int(port)
