"""A large cluster, with Nodes as heavy as real ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256

from lab.objects import Json, Objects
from lab.plane import ControlPlane

make = Objects()
_IMAGES = [
    {
        "names": [
            f"registry.example/team/image-{n}@sha256:{sha256(bytes(n)).hexdigest()}",
            f"registry.example/team/image-{n}:v1",
        ],
        "sizeBytes": 10**8 + n,
    }
    for n in range(30)
]


def name_of(number: int) -> str:
    return f"node-{number}.corp.example"


def ip_of(number: int) -> str:
    return f"10.1.{number // 250}.{number % 250 + 1}"


def hosts(count: int) -> Iterator[Json]:
    for number in range(count):
        node, machine = make.joined(name_of(number), ip_of(number), provider_id=f"metal://{number}", age=3600)
        node["status"]["images"] = _IMAGES
        yield from (node, machine)


def request(number: int) -> Json:
    return make.serving(name_of(number), name_of(number), ip_of(number))


def requests(count: int, nodes: int) -> list[Json]:
    return [request(number % nodes) for number in range(count)]


@contextmanager
def cluster(nodes: int) -> Iterator[ControlPlane]:
    with ControlPlane() as plane:
        plane.plant(hosts(nodes))
        yield plane
