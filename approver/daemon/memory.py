"""Hand freed memory back to the system after a flood."""

import ctypes
import gc
import os
import sys

# glibc keeps freed pages unless asked. Other C libraries have no such call.
_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
# In Python's own allocator one live object keeps a megabyte, and a flood leaves one in nearly each. glibc can
# give back page by page, unless every thread holds a cache of freed blocks.
_RETURNING = {"PYTHONMALLOC": "malloc", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1"}


def restart_with_returning_allocator() -> None:
    """Replace this process with itself, since an allocator can only be chosen at its start."""
    arguments = sys.argv[1:]
    is_own_process = bool(sys.executable) and sys.orig_argv[len(sys.orig_argv) - len(arguments) :] == arguments
    if _TRIM and is_own_process and "PYTHONMALLOC" not in os.environ:
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], _RETURNING | dict(os.environ))  # noqa: S606


def return_free_memory() -> None:
    gc.collect()
    if _TRIM:
        _TRIM(0)
