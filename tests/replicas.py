"""The real reconciler, leader election and fleet, as processes of a cluster in virtual time."""

import asyncio
from contextlib import contextmanager
from contextvars import ContextVar
from types import SimpleNamespace

import structlog

from approver.daemon.options import Options
from approver.daemon.reconciler import Process, Reconciler
from approver.deciding.leadership import Leadership
from approver.kube.lease import Election
from approver.log import log
from approver.settings import loading
from approver.telling.reporting.log_limit import within_limit
from tests.virtual import CLOCK
from tests.virtual_api import Link

ELECTION = Election("other")
_lines = ContextVar("lines")


@contextmanager
def logging_to_replicas():
    def keep(_logger, level, line):
        _lines.get([]).append(structlog.contextvars.get_contextvars() | line | {"level": level})
        raise structlog.DropEvent

    vars(log).pop("bind", None)  # An earlier test may have made the logger remember its output.
    structlog.configure(processors=[within_limit, keep], cache_logger_on_first_use=False)
    try:
        yield
    finally:
        structlog.reset_defaults()


async def until(check, seconds=120):
    """Return the first true result of a check."""
    deadline = CLOCK.elapsed() + seconds
    while not (result := check()):
        assert CLOCK.elapsed() < deadline, "it never happened"
        await asyncio.sleep(0.05)
    return result


class Replica:
    """Starts at once. `build` makes what it runs from its settings, client and Process."""

    def __init__(self, server, settings=None, *, build=Reconciler, link=None, **options):
        self.link, self.log = link or Link(server), []
        self.output = SimpleNamespace(is_behind=False)
        client, how = self.link.client(), Options(**{"workers": 8} | options)
        self.leadership = Leadership(client, how.election, CLOCK)
        process = Process(how, self.leadership, self.output, CLOCK)
        self.approver = build(loading.validate(settings or {}, "the test"), client, process)
        self.task = asyncio.create_task(self._run())

    async def _run(self):
        _lines.set(self.log)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.leadership.run())
            await self.leadership.has_tried.wait()
            await self.approver.run()

    async def ready(self):
        await until(lambda: self.approver.is_ready)
        return self

    def kill(self):
        """As SIGKILL: nothing more reaches its log."""
        assert not self.task.done(), self.task.exception()
        self.log = list(self.log)
        self.task.cancel()

    def lines(self, event, csr=None, **fields):
        fields |= {"csr": csr["metadata"]["name"]} if csr else {}
        return [line for line in self.log if line["event"] == event and fields.items() <= line.items()]

    async def logged(self, event, csr=None, seconds=120, **fields):
        return (await until(lambda: self.lines(event, csr, **fields), seconds))[-1]

    async def decided(self, csr, verdict, reason=None, seconds=120):
        return await self.logged("decision", csr, seconds, verdict=verdict, **({"reason": reason} if reason else {}))

    def counted(self, metric):
        samples = (sample for family in self.approver.metrics.registry.collect() for sample in family.samples)
        return sum(sample.value for sample in samples if sample.name == metric)
