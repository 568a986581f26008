"""Hand freed memory back to the system after a flood."""

import ctypes
import gc


def return_free_memory() -> None:
    gc.collect()
    # glibc keeps freed pages unless asked. Other C libraries have no such call.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
