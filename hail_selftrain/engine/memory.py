"""Giving memory back once a job is done."""

import ctypes
import sys

import pyarrow as pa


def release_memory() -> None:
    """glibc keeps what each thread has freed, some hundreds of MB after a pass, and no other thread can use it."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
