"""What sources share that call a server of the operator's own: trusting it, and reading a credential."""

import hashlib
import ssl
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import ConfigDict, model_validator

from approver import documents
from approver.errors import InputError, SourceError, cause_of
from approver.sections.values import Address, File, shaped
from approver.sources.interface import CloudEntry

Thumbprint = Annotated[
    str, shaped(r"(:?[0-9a-fA-F]{2}){20}|(:?[0-9a-fA-F]{2}){32}", "a SHA-1 or SHA-256 digest in hex")
]
_INSECURE = {"required": ["insecure"], "properties": {"insecure": {"const": True}}}
_TWO_WAYS = [
    {"required": ["caFile", "thumbprint"]},
    *({"allOf": [_INSECURE, {"required": [key]}]} for key in ("caFile", "thumbprint")),
]
ONE_WAY_TO_TRUST: dict[str, Any] = {"not": {"anyOf": _TWO_WAYS}}


class _PinnedContext(ssl.SSLContext):
    """Checks the thumbprint on every connection, before anything is sent."""

    thumbprint = ""

    def wrap_socket(self, *args: Any, **kwargs: Any) -> ssl.SSLSocket:
        secure = super().wrap_socket(*args, **kwargs)
        algorithm = "sha1" if len(self.thumbprint) == 40 else "sha256"
        actual = hashlib.new(algorithm, secure.getpeercert(binary_form=True) or b"").hexdigest()
        if actual != self.thumbprint:
            secure.close()
            raise SourceError(f"its certificate has the thumbprint {actual}, not {self.thumbprint}")
        return secure


class ServerEntry(CloudEntry):
    model_config = ConfigDict(json_schema_extra=ONE_WAY_TO_TRUST)

    server: Address
    """HOST or HOST:PORT."""
    ca_file: File | None = None
    thumbprint: Thumbprint | None = None
    insecure: bool = False

    @model_validator(mode="after")
    def _one_way_to_trust(self) -> Self:
        if sum(map(bool, (self.ca_file, self.thumbprint, self.insecure))) > 1:
            raise ValueError("give only one of caFile, thumbprint and insecure")
        return self

    def warnings(self, key: str) -> Iterable[str]:
        return [f"{key}.insecure is set: whoever poses as {self.server} gets the credentials."] if self.insecure else []

    def tls_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.thumbprint:
            context = _PinnedContext(ssl.PROTOCOL_TLS_CLIENT)
            context.thumbprint = self.thumbprint.replace(":", "").lower()
        if self.thumbprint or self.insecure:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif self.ca_file:
            try:
                context.load_verify_locations(self.ca_file)
            except OSError as error:
                raise SourceError(f"caFile {self.ca_file} is missing or holds no certificate") from error
        else:
            context.load_default_certs()
        return context


def read_secret(path: Path) -> str:
    try:
        return documents.read_file(path, 1 << 20).rstrip("\r\n")
    except InputError as error:
        raise SourceError(cause_of(error)) from error
