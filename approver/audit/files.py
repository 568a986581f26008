"""Find the texts in what -f names: files, standard input, folders and archives."""

import gzip
import io
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from approver import documents
from approver.errors import InputError
from approver.model.text import printable

MAX_ARCHIVE_BYTES = 64 << 30
_SUFFIXES = (".yaml", ".yml", ".json")
_KINDS = re.compile(
    r"""kind["']?\s*:\s*["']?(CertificateSigningRequest|Node|Machine|Lease|Service|EgressIP|HostSubnet|Snapshot)"""
    r"(List)?\b|Reservations|csr-controller-ca"
)
# A file by such a name is read even if it was cut off before it shows its kind.
_TELLING_NAME = re.compile(r"csrs?|certificatesigningrequests|nodes|machines")
_NAMESPACED = re.compile(r"(?:^|/)namespaces/([^/]+)/(.*)")
_WANTED_IN_NAMESPACE = {"default": "services", "kube-node-lease": "leases", "openshift-config-managed": "configmaps"}


class Text(NamedTuple):
    name: str
    text: str
    chosen: bool
    """The user named this very file, so it must be a dump."""


def read_texts(argument: str) -> Iterator[Text]:
    name, path = printable(argument), Path(argument)
    try:
        if argument == "-":
            yield from _from_stream(sys.stdin.buffer, "standard input")
        elif path.is_dir():
            yield from _from_folder(path)
        else:
            with path.open("rb") as stream:
                yield from _from_stream(stream, name)
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{name}: the archive is truncated or damaged ({printable(str(error))}).") from error
    except OSError as error:
        raise InputError(f"{printable(str(error.filename or name))}: cannot be read: {error.strerror}.") from error


def _from_stream(stream: IO[bytes], name: str) -> Iterator[Text]:
    if not stream.seekable():
        stream = io.BytesIO(stream.read(documents.MAX_BYTES + 1))
    size = stream.seek(0, os.SEEK_END)
    if _head(stream).startswith(b"PK\x03\x04"):
        yield from _from_zip(stream, name)
        return
    compressed = _head(stream).startswith(b"\x1f\x8b")
    plain: IO[bytes] = gzip.GzipFile(fileobj=stream) if compressed else stream  # type: ignore[assignment]
    if _head(plain)[257:262] == b"ustar":
        yield from _from_tar(plain, name)
    else:
        documents.check_size(size, name)
        yield Text(name, documents.read_stream(plain, name), chosen=True)


def _head(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    head = stream.read(512)
    stream.seek(0)
    return head


def _from_folder(folder: Path) -> Iterator[Text]:
    def fail(error: OSError) -> None:
        raise error

    paths = sorted(Path(root, name) for root, _, names in os.walk(folder, onerror=fail) for name in names)
    for path in paths:
        if _may_matter(member := path.relative_to(folder).as_posix()) and path.is_file():
            yield from _if_relevant(printable(str(path)), member, documents.read_file(path))


def _from_tar(stream: IO[bytes], name: str) -> Iterator[Text]:
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            documents.check_size(member.offset_data + member.size, f"{name}, unpacked", MAX_ARCHIVE_BYTES)
            if member.isfile() and _may_matter(member.name) and (content := archive.extractfile(member)):
                yield from _from_member(name, member.name, member.size, content)
    while stream.read(1 << 20):  # Only the end of a gzip stream shows that it is whole.
        pass


def _from_zip(stream: IO[bytes], name: str) -> Iterator[Text]:
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            if _may_matter(member.filename):
                with archive.open(member) as content:
                    yield from _from_member(name, member.filename, member.file_size, content)


def _from_member(archive: str, member: str, size: int, content: IO[bytes]) -> Iterator[Text]:
    name = f"{archive}:{printable(member)}"
    documents.check_size(size, name)
    return _if_relevant(name, member, documents.read_stream(content, name))


def _may_matter(member: str) -> bool:
    """Tell by its path alone, which spares reading nearly all of a must-gather."""
    if not member.lower().endswith(_SUFFIXES) or PurePosixPath(member).name.startswith("._"):
        return False
    inside = _NAMESPACED.search(member)
    return inside is None or any(
        word in inside[2] and not inside[2].startswith("pods/")
        for word in ("machines", _WANTED_IN_NAMESPACE.get(inside[1], "machines"))
    )


def _if_relevant(name: str, member: str, text: str) -> Iterator[Text]:
    path = PurePosixPath(member)
    if _KINDS.search(text) or _TELLING_NAME.fullmatch(path.stem):
        yield Text(name, text, chosen=False)
