"""The small cluster of the example dump in fixtures/."""

from pathlib import Path
from typing import NamedTuple

from lab.objects import Json, Objects

DUMP = Path(__file__).parent.parent / "fixtures/example.yaml"


class Scene(NamedTuple):
    caption: str
    cluster: list[Json]
    request: Json


def scenes(make: Objects) -> list[Scene]:
    return [
        Scene(
            "worker-1 boots, and its Machine is waiting for it",
            [make.machine("worker-1", "worker-1", "192.0.2.11", phase="Provisioned", age=240)],
            make.bootstrap("worker-1", name="csr-4xq7d", age=20),
        ),
        Scene(
            "worker-2 has joined, and asks for a serving certificate",
            make.joined("worker-2", "192.0.2.12", age=900),
            make.serving("worker-2", "worker-2", "192.0.2.12", name="csr-9hm2c", age=45),
        ),
        Scene(
            "A host got no name from DHCP, and asks as localhost",
            [],
            make.bootstrap("localhost", name="csr-t8kwz", age=70),
        ),
        Scene(
            "worker-3 asks for its neighbour's IP",
            make.joined("worker-3", "192.0.2.13", age=900),
            make.serving("worker-3", "worker-3", "192.0.2.13", "192.0.2.12", name="csr-bn6cg", age=120),
        ),
        Scene("worker-4 boots before its Machine exists", [], make.bootstrap("worker-4", name="csr-r5vlp", age=10)),
    ]


def cluster(make: Objects) -> list[Json]:
    return [obj for scene in scenes(make) for obj in (*scene.cluster, scene.request)]
