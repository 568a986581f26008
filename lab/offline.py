"""Take the tests off the network, so that the product cannot dial a fixture's address or resolve a real name."""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

_NEW_USER, _NEW_NETWORK = 0x10000000, 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_LEFT = "CSR_LAB_OFFLINE"


def is_offline() -> bool:
    return _LEFT in os.environ


def leave_the_network() -> None:
    """Move this process, which must have one thread, to a network that has only loopback. Its children follow."""
    user, group = os.getuid(), os.getgid()
    if sys.platform != "linux" or ctypes.CDLL(None).unshare(_NEW_USER | _NEW_NETWORK):
        return
    for name, content in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        Path("/proc/self", name).write_text(content)
    bring_up_loopback()
    os.environ[_LEFT] = "1"


def bring_up_loopback() -> None:
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
