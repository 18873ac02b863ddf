"""What the C headers declare."""

import ctypes
from ctypes import POINTER, c_int, c_long, c_ulong

OK, NO_INFORMATION, END_OF_LIST, FAILED = 0, 1, 2, 100
NOT_SUPPORTED = 2
LINE, TEXT = 0, 1
QUEUES = range(3)
Operation = c_long * 52


class Communicator(ctypes.Structure):
    _fields_ = (
        ("unique_id", c_ulong),
        ("local_rank", c_long),
        ("size", c_long),
        ("name", ctypes.c_char * 64),
    )


class Listing(ctypes.Structure):
    _fields_ = (
        ("communicator", POINTER(Communicator)),
        ("world_ranks", POINTER(c_int)),
        ("counts", c_int * len(QUEUES)),
        ("operations", POINTER(Operation) * len(QUEUES)),
    )
