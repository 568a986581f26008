"""Describe the `approver` package that is on the path. This runs against old releases too, so it uses only theirs.

`offers` prints what it offers, `names` what a program may import, and `settings` how it reads those on standard input.
"""

import ast
import inspect
import json
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import approver
from approver.cli.main import cli
from approver.model.decision import Reason
from approver.settings import loading
from approver.settings.schema import json_schema

_PUBLIC = ("model/*.py", "settings/*.py", "engine/catalog.py", "engine/index.py")
_SINGLE = ("approver.policy:decide", "approver.kube.csr:read_request", "approver.settings:Settings")


def offers() -> Iterator[str]:
    for name, command in cli.commands.items():
        yield f"command {name}"
        for parameter in command.params:
            yield from (f"flag {name} {flag}" for flag in parameter.opts)
            yield from (f"variable {name} {variable}" for variable in parameter.envvar or ())
            yield from (f"choice {name} {parameter.name} {one}" for one in getattr(parameter.type, "choices", ()))
    yield from (f"reason {reason}" for reason in Reason)
    schema = json_schema()
    for section, model in ({"Settings": schema} | schema["$defs"]).items():
        yield from (f"setting {section}.{key}" for key in model["properties"])


def _defined(body: list[ast.stmt]) -> Iterator[str]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield node.name
            yield from (f"{node.name}.{member}" for member in _defined(node.body))
        elif isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.Assign) and not ast.unparse(node.value).startswith("TypeVar("):
            yield from (target.id for target in node.targets if isinstance(target, ast.Name))


def parameters(name: str) -> list[str] | None:
    """Return the parameters of MODULE:NAME, if it is a function or one of our classes. Raises if there is none such."""
    module, _, path = name.partition(":")
    found = import_module(module)
    for part in path.split("."):
        found = getattr(found, part)
    is_ours = inspect.isclass(found) and found.__module__.startswith("approver") and not hasattr(found, "__members__")
    if not (inspect.isfunction(found) or is_ours):
        return None
    if hasattr(found, "model_rebuild"):
        found.model_rebuild()
    return ["*" * (one.kind is one.KEYWORD_ONLY) + one.name for one in inspect.signature(found).parameters.values()]


def names() -> dict[str, list[str] | None]:
    root, found = Path(approver.__file__).parent, list(_SINGLE)
    for file in (file for pattern in _PUBLIC for file in sorted(root.glob(pattern))):
        module = ".".join(("approver", *file.relative_to(root).with_suffix("").parts)).removesuffix(".__init__")
        defined, public = list(_defined(ast.parse(file.read_text()).body)), vars(import_module(module)).get("__all__")
        # The releases before 0.4 had no __all__, and promised every name.
        if public is not None:
            defined = [*public, *(name for name in defined if "." in name and name.partition(".")[0] in public)]
        found += [f"{module}:{name}" for name in defined if not (name.startswith("_") or "._" in name)]
    return {name: parameters(name) for name in found}


def settings() -> list[dict[str, object]]:
    return [
        {"typed": text, "written": loading.validate(loading.parse_document(text, "it"), "it").as_document()}
        for text in json.load(sys.stdin)
    ]


if __name__ == "__main__":
    print(json.dumps({"offers": lambda: list(offers()), "names": names, "settings": settings}[sys.argv[1]](), indent=1))
