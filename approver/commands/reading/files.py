"""Find the texts in what -f names: files, standard input, folders and archives. A file's name says what it is."""

import gzip
import lzma
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from approver import documents
from approver.errors import InputError
from approver.kube.resources import CSRS, Resource
from approver.model.text import printable

MAX_ARCHIVE_BYTES = 64 << 30
_TAR = re.compile(r"\.(tar(\.\w+)?|tgz|tbz2|txz)$")
_IN_A_MUST_GATHER = re.compile(r"(?:^|/)(?:namespaces/([^/]+)|cluster-scoped-resources)/(.*)")
_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError)


class Text(NamedTuple):
    name: str
    text: str
    chosen: bool = False
    """The user named this very file, so it must be a dump."""
    kind: str = ""
    """The kind that the file or its folder is named for."""


def texts(argument: str, resources: Collection[Resource]) -> Iterator[Text]:
    """From a folder or an archive, yield only the files that may hold these resources."""
    name, path = printable(argument), Path(argument)
    whole = (resource for resource in resources if not resource.name and (resource.custom or not resource.namespace))
    kinds = {"csr": CSRS.kind, "csrs": CSRS.kind} | {n: r.kind for r in whole for n in (r.plural, r.kind.lower())}
    try:
        if argument == "-":
            yield Text("standard input", documents.read_stream(sys.stdin.buffer, "standard input"), chosen=True)
        elif path.is_dir() or path.suffix.lower() == ".zip" or _TAR.search(path.name.lower()):
            for member, content in _members(path, resources):
                kind = kinds.get(member.stem) or kinds.get(member.parent.name, "")
                yield Text(printable(f"{path}/{member}"), content, kind=kind)
        elif path.suffix.lower() == ".gz":
            with gzip.open(path) as stream:
                yield Text(name, documents.read_stream(stream, name), chosen=True)  # type: ignore[arg-type]
        else:
            yield Text(name, documents.read_file(path), chosen=True)
    except _DAMAGED as error:
        raise InputError(f"{name}: the archive is truncated or damaged ({printable(str(error))}).") from error
    except OSError as error:
        cause = error.strerror or printable(str(error))
        raise InputError(f"{printable(str(error.filename or name))}: cannot be read: {cause}.") from error


def _members(path: Path, resources: Collection[Resource]) -> Iterator[tuple[PurePosixPath, str]]:
    def fail(error: OSError) -> None:
        raise error

    if path.is_dir():
        for file in sorted(Path(root, name) for root, _, names in os.walk(path, onerror=fail) for name in names):
            if _may_matter(member := file.relative_to(path).as_posix(), resources) and file.is_file():
                yield PurePosixPath(member), documents.read_file(file)
    elif path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for member in (name for name in zipped.namelist() if _may_matter(name, resources)):
                yield PurePosixPath(member), documents.read_stream(zipped.open(member), printable(f"{path}/{member}"))
    else:
        with tarfile.open(path) as tar:
            for entry in tar:
                documents.check_size(entry.offset_data + entry.size, f"{path}, unpacked", MAX_ARCHIVE_BYTES)
                if entry.isfile() and _may_matter(entry.name, resources) and (stream := tar.extractfile(entry)):
                    yield PurePosixPath(entry.name), documents.read_stream(stream, printable(f"{path}/{entry.name}"))
            while tar.fileobj and tar.fileobj.read(1 << 20):  # Only its end shows that a stream is whole.
                pass


def _may_matter(member: str, resources: Collection[Resource]) -> bool:
    """A must-gather sorts its files by namespace and kind, which spares reading most of them."""
    if not member.lower().endswith((".yaml", ".yml", ".json")) or PurePosixPath(member).name.startswith("._"):
        return False
    if (inside := _IN_A_MUST_GATHER.search(member)) is None:
        return True
    wanted = (r.plural for r in resources if r.namespace == (inside[1] or "") or (r.custom and not r.namespace))
    return not inside[2].startswith(("pods/", "apiextensions")) and any(plural in inside[2] for plural in wanted)
