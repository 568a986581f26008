import pytest

from approver.sources.static import HostsFile


@pytest.mark.parametrize(
    ("edit", "cause"), [(lambda file: file.write_text(""), "is empty"), (lambda file: file.unlink(), "cannot be read")]
)
def test_an_emptied_or_removed_file_keeps_the_last_good_list(save, edit, cause):
    hosts = HostsFile(file := save("- name: w1"), ())
    edit(file)
    assert hosts.poll() is None
    update = hosts.poll()
    assert (len(update.items), cause in update.warning, hosts.poll()) == (1, True, None)


def test_a_half_written_file_is_never_used(save):
    hosts = HostsFile(save("[]"), ())
    save("- name: w1\n")
    assert hosts.poll() is None
    save("- name: w1\n  joinUntil: 2026-01-01\n")
    assert hosts.poll() is None
    (record,) = hosts.poll().items.values()
    assert record.join_until == 1767225600
