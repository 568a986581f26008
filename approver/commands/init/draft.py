"""Proposed settings with their comments, and the YAML that they become."""

import re
import textwrap
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from approver.commands.output.table import WIDTH
from approver.kube.fields import Json
from approver.model.text import printable

_SAFE_UNQUOTED = re.compile(r"[A-Za-z/][A-Za-z0-9./_*-]+")


class _Dumper(yaml.SafeDumper):
    """Quotes more than PyYAML would: Helm reads `y` as true, and `1e3` as a number."""


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, style=None if _SAFE_UNQUOTED.fullmatch(text) else '"'
    ),
)


class Suggestion(NamedTuple):
    """Something that is printed as a comment, as only the operator can complete or confirm it."""

    comment: str
    settings: Json
    values: Json | None = None
    """Chart values that go with it, outside `config`."""


@dataclass
class Draft:
    settings: Json = field(default_factory=lambda: {"machines": []})
    comments: dict[str, list[str]] = field(default_factory=dict)
    """By section of the settings."""
    suggestions: list[Suggestion] = field(default_factory=list)

    has_guard: bool = False
    chart_hosts: list[Json] = field(default_factory=list)
    """An install's `hosts` value. It counts, but is not printed, as it lies outside `config`."""
    how_to_apply: tuple[str, str] | None = None
    """A sentence and perhaps a command, if csr-approver is installed."""

    def add(self, section: str, value: Any, *comments: str) -> None:
        """Append to a list, or merge into a mapping."""
        before = self.settings.get(section, type(value)())
        if isinstance(value, dict):
            lists = {key: [*before.get(key, ()), *new] for key, new in value.items() if isinstance(new, list)}
            value = value | {key: list(dict.fromkeys(both)) for key, both in lists.items()}
        self.settings[section] = before + value if isinstance(value, list) else before | value
        self.comments[section] = list(dict.fromkeys([*self.comments.get(section, []), *comments]))

    def comment_out(self, section: str, comment: str) -> None:
        del self.comments[section]
        self.suggest(comment, {section: self.settings.pop(section)})

    def token_commands(self) -> list[str]:
        groups = [group for group in self.settings.get("nodeGroups", ()) if group.get("join") == "token"]
        growing = [group for group in groups if "*" in group["nodes"][0]] or groups
        return [f"csr-approver token --group {group['name']} -o join" for group in growing]

    def suggest(self, comment: str, settings: Json, values: Json | None = None) -> None:
        self.suggestions.append(Suggestion(comment, settings, values))

    def as_settings(self) -> str:
        return "\n\n".join(
            [
                self._sections(),
                *(_commented_out(suggestion.comment, suggestion.settings) for suggestion in self.suggestions),
            ]
        )

    def as_values(self) -> str:
        parts = []
        if self.how_to_apply:
            sentence, command = self.how_to_apply
            parts.append(_comment(sentence) + f"\n#   {command}" * bool(command))
        parts.append("config:\n" + textwrap.indent(self.as_settings(), "  "))
        parts += [
            _commented_out(f"For {next(iter(suggestion.settings), 'the above')}:", suggestion.values)
            for suggestion in self.suggestions
            if suggestion.values
        ]
        if not self.has_guard:
            comment = "To keep other approvers out too, use `csr-approver init --guard`, whose groups admit new nodes."
            return "\n\n".join([*parts, _comment(comment)])
        lines = [_comment("Only csr-approver, and administrators, can approve a new node (docs/joining.md).")]
        lines += [_comment(f"A new node joins with the line from: {command}") for command in self.token_commands()]
        return "\n\n".join([*parts, "\n".join([*lines, "guard:\n  enabled: true"])])

    def _sections(self) -> str:
        comments = {"machines": [] if self.settings.get("machines") else ["No Machines of this cluster are read."]}
        comments |= self.comments
        return "\n\n".join(
            "\n".join([*map(_comment, comments.get(section, ())), _yaml({section: value})])
            for section, value in self.settings.items()
        )


def _yaml(value: Json) -> str:
    is_nested = any(isinstance(inner, dict | list) for inner in value.values())
    style = None if is_nested else False
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=WIDTH, default_flow_style=style).rstrip()


def _comment(text: str) -> str:
    """Text from the cluster is escaped, so no line break in it can end the comment."""
    return textwrap.fill(printable(text), WIDTH, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False)


def _commented_out(comment: str, value: Json) -> str:
    return "\n".join([_comment(comment), *([textwrap.indent(_yaml(value), "# ")] if value else [])])
