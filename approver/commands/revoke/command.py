"""What `revoke` checks, shows and asks before it changes anything, and what it says afterwards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from pydantic import Field

from approver import documents
from approver.commands.output.table import columns
from approver.commands.output.terminal import confirm, emit, emit_data, note
from approver.commands.reading.inputs import Inputs
from approver.commands.revoke import holdings, steps
from approver.commands.revoke.holdings import Holdings
from approver.errors import ApproverError, InputError, SourceError
from approver.kube import revoked
from approver.kube.access import Rule
from approver.kube.fields import Json, text
from approver.kube.guard import has_admission_policies
from approver.model.inventory import Node, Revocation
from approver.model.names import is_node_name, matches, normalise
from approver.model.text import listing, printable, shell_word, show
from approver.sections.base import Section
from approver.sections.reading import parse_document, read_section
from approver.settings.schema import Settings
from approver.sources.cluster import nodes

_LEFT_TO_DO = """\
Left for you to do, in this order:
  1. Restart every API server. Until then, a watch that the node opened earlier still delivers each new value of a
     Secret. If you cannot restart them, put the new values in Secrets with new names.
  2. Rotate the Secrets above, if there are any.
  3. Tokens of the service accounts above work until they expire, for up to a year, wherever they are verified outside
     the API server, as by a cloud's IAM or Vault. Withdraw that trust there.
  4. Give its successor another name: the old certificate could read the Secrets of a new Node of this name."""


class _Listed(Section):
    """One item of `revoke --list -o json`."""

    node: str
    revoked_at: str = ""
    revoked_by: str = ""
    reason: str = ""


class _SavedList(Section):
    items: tuple[_Listed, ...] = Field(min_length=1)


def main(
    nodes: tuple[str, ...],
    show_list: bool,
    undo: bool,
    saved: Path | None,
    reason: str,
    force: bool,
    dry_run: bool,
    yes: bool,
    output: str,
    **shared: Any,
) -> int:
    if [bool(nodes), show_list, bool(saved)].count(True) != 1 or (undo and not nodes):
        raise click.UsageError("Name nodes, or give --list or --from alone.")
    dialogue = Dialogue(Inputs(**shared), output, dry_run, yes)
    if show_list:
        dialogue.show_list()
    elif undo:
        dialogue.undo(names_in(nodes))
    else:
        wanted = read_saved(saved) if saved else [Revocation(name, reason=reason) for name in names_in(nodes)]
        return dialogue.revoke(wanted, force=force)
    return 0


def read_saved(path: Path) -> list[Revocation]:
    items = read_section(_SavedList, parse_document(documents.read_file(path), str(path)), str(path)).items
    return [Revocation(names_in([item.node])[0], item.revoked_at, item.revoked_by, item.reason) for item in items]


def names_in(arguments: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(normalise(argument.removeprefix("node/")) for argument in arguments))
    if odd := [show(name) for name in names if not is_node_name(name)]:
        raise InputError(f"{listing(odd)} cannot be a node's name. Give each name in full: revoke takes no globs.")
    return names


@dataclass
class Dialogue:
    inputs: Inputs
    output: str
    dry_run: bool
    yes: bool

    def show_list(self) -> None:
        stored = [revocation for _, revocation in sorted(self._stored().items())]
        if self.output != "text":
            emit_data({"items": list(map(_as_item, stored))}, self.output)
            return
        rows = [[r.node, r.by or "-", r.at or "-", r.reason or "-"] for r in stored]
        emit(columns([["NODE", "REVOKED BY", "AT", "REASON"], *rows]) if rows else "No node is revoked.")

    def undo(self, names: list[str]) -> None:
        self._require([steps.EDIT_THE_LIST])
        if unknown := sorted(set(names) - self._stored().keys()):
            raise InputError(f"Not revoked: {listing(unknown)}. Nothing was changed.")
        self._say(
            f"Every unexpired certificate for {listing(names, limit=20)} will work again, whoever holds it. "
            "Its holder can then make the Node again, and renew for ever."
        )
        if self._goes_ahead("Trust them again?" if len(names) > 1 else f"Trust {names[0]} again?"):
            change = revoked.edit(self.inputs.client, lambda old: {k: old[k] for k in old.keys() - names})
            self.inputs.session.run(change)
            self.inputs.session.run(revoked.remove_if_empty(self.inputs.client))
            self._say(f"No longer revoked: {listing(names, limit=20)}.")
            self._say("A kubelet registers its Node only as it starts, so restart any that still runs.")
        if self.output != "text":
            emit_data({"nodes": names, "dryRun": self.dry_run}, self.output)

    def revoke(self, wanted: list[Revocation], *, force: bool) -> int:
        """Return the exit status."""
        session, client, settings = self.inputs.session, self.inputs.client, self._settings()
        names = [one.node for one in wanted]
        if any(len(one.reason) > revoked.MOST_REASON_LENGTH for one in wanted):
            raise InputError(f"--reason may have {revoked.MOST_REASON_LENGTH} characters.")
        if not session.run(has_admission_policies(client)):
            raise ApproverError("Revoking needs a ValidatingAdmissionPolicy, and so Kubernetes 1.30 or later.")
        self._require(list(steps.rules()))
        stored = self._stored()
        # This raises if the list would be too long for the policy, before anything has been changed.
        revoked.policy_spec({one.node: one for one in wanted} | stored)
        found = session.run(holdings.find(client, set(names)))
        self._check_names(names, found, settings, stored, force=force)
        self._say("\n".join(_plan(names, found)))
        work = steps.Revoking(client, names, settings.admitted_in, self._say)
        if self._goes_ahead(f"Revoke {listing(names)}?"):
            session.run(work.run(wanted))
            self._say(_LEFT_TO_DO)
            if work.lasting_tokens:
                self._say("  5. Its disk may hold one of these tokens, which admit new nodes. To withdraw one:")
            where = "  # in the workload cluster" * bool(self.inputs.cluster)
            for secret in work.lasting_tokens:
                self._say(f"       kubectl -n kube-system delete secret {shell_word(secret)}{where}")
            self._say("\n".join(f"NOT DONE: {fault}." for fault in work.left))
        else:
            session.run(work.note_exposed(found.pods))
        if work.left:
            note("Run the same command again to finish.")
        if self.output != "text":
            emit_data(_as_result(work, dry_run=self.dry_run), self.output)
        return int(bool(work.left))

    def _settings(self) -> Settings:
        """A stolen node must be locked out whatever state the install is in."""
        try:
            return self.inputs.settings()
        except ApproverError as error:
            note(f"Warning: Going on without the settings, so only a list named csr-approver-hosts is cleared. {error}")
            return Settings()

    def _check_names(
        self, names: list[str], found: Holdings, settings: Settings, stored: revoked.Revoked, *, force: bool
    ) -> None:
        present = {node.name: node for node in map(nodes.FEED.read, found.nodes) if isinstance(node, Node)}
        if absent := [name for name in names if name not in present and name not in stored]:
            note(f"Warning: There is no Node {listing(absent, limit=20)}. Check the name for a typo.")
        labelled = {name for name, node in present.items() if node.is_control_plane}
        if masters := [
            name for name in names if name in labelled or matches(name, settings.policy.control_plane_nodes)
        ]:
            message = (
                f"{listing(masters)} is a control-plane node. Its disk holds the CA's key, with which anyone can make "
                "any identity, so revoking its name does not keep them out. The cluster may also lose its API server."
            )
            if not force:
                raise ApproverError(f"{message} Nothing was changed. To go on all the same, give --force.")
            note(f"Warning: {message}")

    def _stored(self) -> revoked.Revoked:
        try:
            return self.inputs.session.run(revoked.fetch(self.inputs.client))
        except SourceError as error:
            raise ApproverError(f"Cannot read the list of revoked nodes: {error}.") from error

    def _require(self, rules: Sequence[Rule]) -> None:
        if missing := self.inputs.session.run(steps.missing_rights(self.inputs.client, list(rules))):
            for rule in missing:
                note(f"You lack: {rule}")
            if not self.dry_run:
                raise ApproverError("You do not have the rights above, so nothing was changed.")

    def _goes_ahead(self, question: str) -> bool:
        if self.dry_run:
            self._say("This is a dry run, so nothing was changed.")
        elif not (self.yes or confirm(question)):
            raise ApproverError("Not confirmed, so nothing was changed. In a script, give --yes.")
        return not self.dry_run

    def _say(self, lines: str) -> None:
        """With -o json, the steps go to standard error, so that a command that is cut off has still told of them."""
        for line in lines.splitlines():
            (emit if self.output == "text" else note)(printable(line))


def _plan(names: list[str], found: Holdings) -> Iterator[str]:
    yield f"This takes back the identity of {listing(names, limit=20)}:"
    yield "  - The API server will refuse all its writes, until `csr-approver revoke --undo`."
    node_names = [text(node, "metadata", "name") for node in found.nodes]
    yield f"  - Nodes to delete: {listing(node_names, limit=20)}. Pods to delete at once: {len(found.pods)}."
    yield "  - Its Lease, its own tokens and any admitted entry that is found go too, and no finalizer is waited for."
    yield "A computer that still runs keeps its pods running, beside their replacements. Turn it off if you can."


def _as_item(revocation: Revocation) -> Json:
    by, at, reason = (value or None for value in (revocation.by, revocation.at, revocation.reason))
    return {"node": revocation.node, "revokedBy": by, "revokedAt": at, "reason": reason}


def _as_result(work: steps.Revoking, *, dry_run: bool) -> Json:
    return {
        "nodes": work.names,
        "dryRun": dry_run,
        "confirmed": work.is_confirmed,
        "secrets": sorted(work.secrets),
        "serviceAccounts": sorted(work.service_accounts),
        "lastingTokens": work.lasting_tokens,
        "notDone": work.left,
    }
