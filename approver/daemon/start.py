"""Put the daemon together from its settings and flags."""

from contextlib import aclosing
from functools import partial

from prometheus_client import Metric

from approver import __version__
from approver.clock import SYSTEM_CLOCK
from approver.daemon.fleet.clusters import Fleet
from approver.daemon.membership import fleet_settings, single_cluster_settings
from approver.daemon.once import Once
from approver.daemon.options import Options
from approver.daemon.reconciler import Process, Reconciler
from approver.daemon.supervisor import Supervisor
from approver.deciding.leadership import Leadership
from approver.engine.wiring.follow import follow, follow_without_its_files
from approver.kube.client import Client
from approver.kube.guard import Mode
from approver.log import log
from approver.model.decision import Judgement
from approver.settings import loading
from approver.settings.schema import Settings
from approver.telling.reporting.gauges import cluster_metrics
from approver.telling.reporting.logs import LogOutput


async def run_daemon(
    settings: Settings, origin: str, options: Options, client: Client, logs: LogOutput
) -> tuple[list[Judgement], str]:
    """For --once, return the verdicts and what kept any from being written. `origin` names the settings."""
    # The Lease has a connection of its own, so that no flood of writes can delay its renewal.
    own_client = client.on_one_connection().without_retries()
    process = Process(options, Leadership(own_client, options.election, SYSTEM_CLOCK), logs, SYSTEM_CLOCK)
    once = None
    if options.fleet:
        fleet = Fleet(fleet_settings(settings), options.fleet, client, process)
        supervisor = Supervisor(process, client, fleet, fleet.metrics)
    else:
        follower = follow if options.withheld is None else partial(follow_without_its_files, options.withheld)
        cluster = Reconciler(single_cluster_settings(settings), client, process, follower)
        supervisor = Supervisor(process, client, cluster, partial(_metrics_of, cluster))
        once = Once(cluster) if options.once else None
    log.info("starting", version=__version__, settings=origin, server=client.server, dry_run=options.dry_run)
    for warning in loading.warnings(settings):
        log.warning("risky setting", message=warning)
    if options.dry_run and options.fleet_guard.mode in (Mode.AUDIT, Mode.DENY):
        log.warning("risky setting", message="A dry run writes nothing, so --fleet-guard has no effect.")
    async with aclosing(own_client):
        await supervisor.run(once.is_done if once else None)
    return once.result() if once else ([], "")


async def _metrics_of(cluster: Reconciler) -> list[Metric]:
    looks_at_kubelets = cluster.certificates.interval and cluster.process.leadership.term
    return [*await cluster_metrics(cluster.state()), *(cluster.certificates.metrics() if looks_at_kubelets else ())]
