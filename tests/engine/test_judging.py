from approver.commands.reading.judging import settle
from approver.kube.csr import read_request
from approver.model.evidence import NodeStatus
from tests.world import NOW, World, make


def test_of_two_names_for_one_host_the_newer_wins_and_each_question_is_asked_once():
    world, asked = World(make.machine("m", "w1.corp", age=99)), []

    def answer(questions):
        asked.extend(question.node for question in questions)
        return dict.fromkeys(questions, NodeStatus(None))

    csrs = [make.bootstrap("w1", age=9), make.bootstrap("w1.corp", age=1), make.bootstrap("w1.corp", age=5)]
    judged = settle(map(read_request, csrs), world.index, world.settings, NOW, answer)
    assert [(request.node, decision.reason) for request, decision in judged] == [
        ("w1.corp", "HostVerified"),
        ("w1.corp", "HostVerified"),
        ("w1", "HostTaken"),
    ]
    assert sorted(asked) == ["w1", "w1.corp"]
    assert world.index.claimed_at("w1.corp") is None
