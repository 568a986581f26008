import shlex

import pytest

from approver.model.inventory import parse_provider_id
from approver.model.names import normalise, usable
from approver.model.text import printable, shell_word, show
from approver.model.times import format_duration, format_time, parse_duration, parse_time


@pytest.mark.parametrize(
    ("value", "normal"),
    [
        ("W1.Corp.", "w1.corp"),
        ("w1..", "w1."),
        ("::FFFF:192.0.2.1", "192.0.2.1"),
        ("2001:0DB8::0001%eth0", "2001:db8::1"),
        ("\u212aube", "\u212aube"),
    ],
)
def test_normal_forms(value, normal):
    assert normalise(value) == normal


def test_a_sources_unusable_values_are_dropped():
    values = ["", "a b", "localhost", "127.0.0.1", "169.254.1.1", "fe80::1%eth0", "W1", "w1", "192.0.2.1"]
    assert usable(values) == (("w1",), ("192.0.2.1",))


def test_every_spelling_of_an_ec2_id_is_one_instance_and_fargate_is_none():
    assert len({parse_provider_id(text) for text in ("aws:///us-east-2a/i-0a", "aws:////i-0a", "i-0a")}) == 1
    assert parse_provider_id("aws:///us-east-2a/abc/fargate-ip-10-0-0-1").cloud is None


@pytest.mark.parametrize(
    ("text", "seconds"), [("0", 0), ("1h30m", 5400), ("1.5h", 5400), ("367d", 31708800), ("500ms", 0.5)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize("text", ["", "60", "-1h", "1w", "h", "1h 30m"])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(text)


def test_a_requesters_text_stays_text():
    assert printable("a\x1b[2J\n\u202e") == r"a\x1b[2J\n\u202e"
    assert show("w1 is approved") == "'w1 is approved'"
    assert shlex.split(shell_word("-f $(id); x")) == ["--", "-f $(id); x"]


@pytest.mark.parametrize("text", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"])
def test_the_first_and_last_time_that_can_be_read_can_be_written(text):
    assert format_time(parse_time(text)) == f"{text[:19]}Z"
