"""TLS with a peer that we do not trust, which could keep a handshake busy for as long as we listen."""

import ssl
from typing import Any, cast

MOST_BYTES = 128 << 10
"""OpenSSL takes 100 KB of certificates at most, and the rest of a handshake is small."""


class _BoundedHandshake(ssl.SSLObject):
    incoming: ssl.MemoryBIO
    _received = 0

    def do_handshake(self) -> None:
        """The event loop calls this whenever more has come, and OpenSSL then reads all of it."""
        self._received += self.incoming.pending
        if self._received > MOST_BYTES:
            error = ssl.SSLError(f"its handshake is over {MOST_BYTES >> 10} KiB")
            error.reason = error.args[0]
            raise error
        super().do_handshake()
        cast("BoundedContext", self.context).last_presented = self.getpeercert(binary_form=True)


class BoundedContext(ssl.SSLContext):
    sslobject_class = _BoundedHandshake
    last_presented: bytes | None = None
    """The peer's certificate in the latest handshake."""

    def wrap_bio(self, incoming: ssl.MemoryBIO, *others: Any, **named: Any) -> ssl.SSLObject:
        connection = cast("_BoundedHandshake", super().wrap_bio(incoming, *others, **named))
        connection.incoming = incoming
        return connection
