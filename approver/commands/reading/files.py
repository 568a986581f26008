"""Find the texts in what -f names: files, standard input, folders and archives."""

import gzip
import io
import lzma
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from approver import documents
from approver.errors import InputError
from approver.kube.resources import Resource
from approver.model.text import printable

MAX_ARCHIVE_BYTES = 64 << 30
_LARGEST_BLOCK = 1 << 20
"""bzip2 gives nothing until it has read a whole block."""
_SUFFIXES = (".yaml", ".yml", ".json")
_NAMESPACED = re.compile(r"(?:^|/)namespaces/([^/]+)/(.*)")
_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError)


class Text(NamedTuple):
    name: str
    text: str
    chosen: bool = False
    """The user named this very file, so it must be a dump."""
    expected: bool = False
    """It is named for a kind that we read, or its folder is."""


class Finder:
    """Picks, from folders and archives, the files that may hold some resources or carry some markers."""

    def __init__(self, resources: Collection[Resource], markers: Collection[str]) -> None:
        self._resources = resources
        # Nearly every file holds the word "kubernetes", so objects of that name are looked for by their kind.
        by_name = {resource for resource in resources if resource.name not in ("", "kubernetes")}
        kinds = "|".join({"Snapshot", *(resource.kind for resource in resources if resource not in by_name)})
        words = "|".join(map(re.escape, {*markers, *(resource.name for resource in by_name)}))
        self._content = re.compile(rf"""kind["']?\s*:\s*["']?({kinds})(List)?\b|{words}""")
        whole = [
            resource for resource in resources if not (resource.name or (resource.namespace and not resource.custom))
        ]
        self._names = {
            "csr",
            "csrs",
            *(name for resource in whole for name in (resource.plural, resource.kind.lower())),
        }

    def texts(self, argument: str) -> Iterator[Text]:
        name, path = printable(argument), Path(argument)
        try:
            if argument == "-":
                yield from self._from_stream(sys.stdin.buffer, "standard input")
            elif path.is_dir():
                yield from self._from_folder(path)
            else:
                with path.open("rb") as stream:
                    yield from self._from_stream(stream, name)
        except _DAMAGED as error:
            raise InputError(f"{name}: the archive is truncated or damaged ({printable(str(error))}).") from error
        except OSError as error:
            cause = error.strerror or printable(str(error))
            raise InputError(f"{printable(str(error.filename or name))}: cannot be read: {cause}.") from error

    def _from_stream(self, stream: IO[bytes], name: str) -> Iterator[Text]:
        if not stream.seekable():
            stream = io.BytesIO(stream.read(documents.MAX_BYTES + 1))
        if _is_tar(stream):
            yield from self._from_tar(stream, name)
        elif zipfile.is_zipfile(stream):
            yield from self._from_zip(stream, name)
        else:
            documents.check_size(stream.seek(0, os.SEEK_END), name)
            yield Text(name, _plain_or_gzipped(stream, name), chosen=True)

    def _from_folder(self, folder: Path) -> Iterator[Text]:
        def fail(error: OSError) -> None:
            raise error

        for path in sorted(Path(root, name) for root, _, names in os.walk(folder, onerror=fail) for name in names):
            if self._may_matter(member := path.relative_to(folder).as_posix()) and path.is_file():
                yield from self._if_relevant(printable(str(path)), member, documents.read_file(path))

    def _from_tar(self, stream: IO[bytes], name: str) -> Iterator[Text]:
        with tarfile.open(fileobj=stream) as archive:
            for member in archive:
                documents.check_size(member.offset_data + member.size, f"{name}, unpacked", MAX_ARCHIVE_BYTES)
                if member.isfile() and self._may_matter(member.name) and (content := archive.extractfile(member)):
                    yield from self._from_member(name, member.name, member.size, content)
            while archive.fileobj and archive.fileobj.read(1 << 20):  # Only its end shows that a stream is whole.
                pass

    def _from_zip(self, stream: IO[bytes], name: str) -> Iterator[Text]:
        with zipfile.ZipFile(stream) as archive:
            for member in archive.infolist():
                if self._may_matter(member.filename):
                    with archive.open(member) as content:
                        yield from self._from_member(name, member.filename, member.file_size, content)

    def _from_member(self, archive: str, member: str, size: int, content: IO[bytes]) -> Iterator[Text]:
        name = f"{archive}:{printable(member)}"
        documents.check_size(size, name)
        return self._if_relevant(name, member, documents.read_stream(content, name))

    def _may_matter(self, member: str) -> bool:
        """Say whether a file may hold what we look for, by its path alone.

        That spares reading most of a must-gather.
        """
        if not member.lower().endswith(_SUFFIXES) or PurePosixPath(member).name.startswith("._"):
            return False
        inside = _NAMESPACED.search(member)
        if inside is None:
            return True
        wanted = (r.plural for r in self._resources if r.namespace == inside[1] or (r.custom and not r.namespace))
        return not inside[2].startswith("pods/") and any(plural in inside[2] for plural in wanted)

    def _if_relevant(self, name: str, member: str, text: str) -> Iterator[Text]:
        path = PurePosixPath(member)
        expected = not self._names.isdisjoint((path.stem, path.parent.name))
        if expected or self._content.search(text):
            yield Text(name, text, expected=expected)


def _is_tar(stream: IO[bytes]) -> bool:
    """Ask for a first member, in the start alone: tarfile would read a file of zeros to its end, and call it a tar."""
    start = io.BytesIO(stream.read(_LARGEST_BLOCK))
    stream.seek(0)
    with suppress(*_DAMAGED), tarfile.open(fileobj=start) as archive:
        return archive.next() is not None
    return False


def _plain_or_gzipped(stream: IO[bytes], name: str) -> str:
    stream.seek(0)
    try:
        return documents.read_stream(gzip.open(stream), name)  # type: ignore[arg-type]
    except gzip.BadGzipFile:
        stream.seek(0)
        return documents.read_stream(stream, name)
