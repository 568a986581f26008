import json
import os

from approver.telling.reporting import logs
from approver.telling.reporting.logs import LogOutput


def test_a_line_is_out_before_the_call_returns():
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    (output := LogOutput(writer)).msg("one")
    assert (output.is_behind, os.read(reader, 100)) == (False, b"one\n")


def test_no_record_is_dropped_while_nobody_reads_and_other_losses_are_counted(monkeypatch):
    reader, writer = os.pipe()
    output = LogOutput(writer)
    monkeypatch.setattr(
        logs.log, "error", lambda event, count, **_: output.msg(json.dumps({event: count})), raising=False
    )
    for number in range(30_000):
        output.msg(json.dumps({"key_sha256": number}))
        output.msg(json.dumps({"waiting": number}))
    assert output.is_behind
    lines = []
    with os.fdopen(reader) as stream:
        while not (lines and "log lines dropped" in lines[-1]):
            lines.append(json.loads(stream.readline()))
    assert [line["key_sha256"] for line in lines if "key_sha256" in line] == list(range(30_000))
    assert sum("waiting" in line for line in lines) + lines[-1]["log lines dropped"] == 30_000
