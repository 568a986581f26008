"""A guard that nobody looks after blocks every join. So one that we no longer keep is removed, or else reported."""

from contextlib import aclosing

from approver.daemon.membership import ClusterName, workload_client
from approver.errors import cause_or_bug
from approver.kube import guard
from approver.log import log


class Leftover:
    """What we know of our guard in one workload cluster."""

    def __init__(self, cluster: ClusterName, name: str, *, may_exist: bool) -> None:
        self.may_exist = may_exist
        self._cluster = cluster
        self._name = name
        self._fault = ""

    async def clear(self, kubeconfig: str, *, may_write: bool) -> None:
        """Remove it. A standby only looks, so that it knows what is left to do if it becomes the leader."""
        try:
            async with aclosing(workload_client(kubeconfig, self._cluster)) as client:
                if may_write and await guard.remove(client, self._name):
                    log.info("guard removed", name=self._name)
                self.may_exist = not may_write and bool(await guard.stored_parts(client, self._name))
            self._fault = ""
        except Exception as error:  # noqa: BLE001 - it is tried again
            # That includes a 403: the guard may be from a time when the kubeconfig had more rights.
            if may_write:
                self.report(cause_or_bug(error))

    def report(self, why: str) -> None:
        if self.may_exist and why != self._fault:
            removal = guard.removal_command([self._name])
            hint = f"A denying guard lets no node join until it is removed or taken over. In that cluster: {removal}"
            log.warning("guard may be left behind", name=self._name, error=why, hint=hint)
        self._fault = why
