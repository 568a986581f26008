"""What is fuzzed. Each reader may refuse its input with an InputError, and must do nothing else wrong."""

import asyncio
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import click
import yaml
from cryptography import x509

from approver import documents
from approver.commands import explain
from approver.commands.audit import review_settled
from approver.commands.output import report, table
from approver.commands.reading.dump import Dump
from approver.commands.reading.offline import Offline
from approver.commands.reading.reader import add_requests, read
from approver.commands.reading.survey import Survey
from approver.errors import InputError
from approver.kube.csr import read_request
from approver.model.decision import Judgement, Verdict
from approver.sections.reading import parse_document
from approver.settings import loading
from approver.settings.schema import Settings
from approver.sources.static import parse_hosts
from lab import der, pki, story
from lab.fuzz.mutating import Reshape, reshape_der, reshape_json
from lab.objects import Objects

_ROOT = Path(__file__).parent.parent.parent
_CASES = _ROOT / "fixtures/cases"
_KEY = pki.new_key()
_NODE, _IP = "worker-2", "192.0.2.12"
"""A node of the example dump."""


class Reader(NamedTuple):
    read: Callable[[Path, bytes], None]
    """Gets a path that it may write the input to."""
    seeds: Callable[[], Iterator[bytes]]
    reshape: Reshape


@cache
def _example() -> Dump:
    return Dump([str(story.DUMP)], lambda _: None)


@cache
def _example_survey() -> Survey:
    return _survey(_example(), Settings())


def _show(survey: Survey, judgements: list[Judgement]) -> None:
    report.as_yaml(report.as_report(judgements))
    texts = [table.render(judgements, survey.now, wide=True), *(explain.render(survey, one) for one in judgements)]
    assert click.unstyle("".join(texts)).replace("\n", "").isprintable(), "a control character reached the terminal"


def read_csr(_: Path, data: bytes) -> None:
    """Take the input as a whole PEM text, and as the part to sign, so that it gets past the signature check."""
    survey = _example_survey()
    for pem in (data, der.as_pem(der.signed(data, _KEY))):
        request = read_request(Objects(survey.now).serving(_NODE, pem=pem or b" "))
        (judgement,) = survey.judge([request])
        _show(survey, [judgement])
        if judgement.decision.verdict is Verdict.APPROVE:
            assert request.content
            assert sorted(request.content.subject) == [("CN", f"system:node:{_NODE}"), ("O", "system:nodes")]
            assert {*request.content.sans, *request.content.other_sans} <= {_NODE, _IP}


def _requests() -> Iterator[bytes]:
    others = [x509.RFC822Name("a@b"), x509.UniformResourceIdentifier("a:b"), x509.DirectoryName(pki.node_subject("a"))]
    for sans in ([_NODE, _IP], ["localhost", "::1"], others):
        pem = pki.request_pem(pki.node_subject(_NODE), sans, _KEY, [x509.BasicConstraints(False, None)])
        yield from (pem, x509.load_pem_x509_csr(pem).tbs_certrequest_bytes)


def read_dump(path: Path, data: bytes) -> None:
    path.write_bytes(data)
    with suppress(InputError):
        dump = Dump([str(path)], lambda _: None)
        settings = loading.validate(dump.snapshot.settings if dump.snapshot else None, "input")
        survey = _survey(dump, settings.with_recovery())
        _show(survey, survey.audit() + survey.forecast())
        review_settled(survey)
        report.draft_hosts(survey.index.nodes(), survey.now)


def _survey(dump: Dump, settings: Settings) -> Survey:
    survey = asyncio.run(read(Offline(settings, dump), None))
    asyncio.run(add_requests(survey))
    return survey


def _dumps() -> Iterator[bytes]:
    yield story.DUMP.read_bytes()
    yield json.dumps(json.loads((_ROOT / "fixtures/snapshot-v1.json").read_text())).encode()
    for case in filter(Path.is_dir, sorted(_CASES.iterdir())):
        files = [path for path in sorted(case.iterdir()) if path.name != "config.yaml"]
        found = [document for path in files for document in documents.parse(path.read_text(), path.name)]
        yield from (json.dumps(document).encode() for document in found)


def read_settings(path: Path, data: bytes) -> None:
    path.write_bytes(data)
    with suppress(InputError):
        parse_hosts(documents.read_file(path), "input")
    try:
        settings = loading.validate(parse_document(documents.read_file(path), "input"), "input")
    except InputError:
        return
    loading.warnings(settings)
    # A snapshot holds the settings in this form.
    assert loading.validate(settings.as_document(), "input").as_document() == settings.as_document()
    survey = _survey(_example(), settings.model_copy(update={"hosts_file": None}))
    _show(survey, survey.audit())


def _settings() -> Iterator[bytes]:
    charts = [yaml.safe_load(path.read_text()) for path in sorted(_ROOT.glob("deploy/chart/examples/*.yaml"))]
    for path in sorted(_CASES.glob("*/config.yaml")):
        yield from (path.read_bytes(), json.dumps(yaml.load(path.read_text(), yaml.BaseLoader)).encode())
    for values in charts:
        yield json.dumps(Settings().as_document() | values["config"] | {"hosts": values.get("hosts")}).encode()


READERS = {
    "request": Reader(read_csr, _requests, reshape_der),
    "dump": Reader(read_dump, _dumps, reshape_json),
    "settings": Reader(read_settings, _settings, reshape_json),
}
