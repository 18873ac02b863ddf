"""The message-queue interface, called in the order that it prescribes."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_char_p, c_int, c_void_p
from typing import TYPE_CHECKING, Any

import gdb

from .callbacks import IMAGE, PROCESS, Debuggee
from .headers import (
    END_OF_LIST,
    NO_INFORMATION,
    OK,
    QUEUES,
    Communicator,
    Listing,
    Operation,
)
from .plugins import call

if TYPE_CHECKING:
    from collections.abc import Iterator


class QueueWalk:
    """One pass over the selected inferior's queues, through the queue plugin."""

    def __init__(self, plugin: ctypes.PyDLL, process: c_void_p) -> None:
        self.plugin = plugin
        self.debuggee = Debuggee(Debuggee.by_number[process.value or 0])

    def step(self, name: str, *arguments: Any) -> int:
        code = call(getattr(self.plugin, name), self.debuggee.handle, *arguments)
        if code not in (OK, NO_INFORMATION, END_OF_LIST):
            raise gdb.GdbError(self.plugin.mqs_dll_error_string(code).decode())
        return code

    def listings(self) -> Iterator[Listing]:
        self.step("mqs_setup_image", IMAGE)
        self.step("mqs_image_has_queues", byref(c_char_p()))
        self.step("mqs_setup_process", PROCESS)
        self.step("mqs_process_has_queues", byref(c_char_p()))
        self.step("mqs_update_communicator_list")
        code = self.step("mqs_setup_communicator_iterator")
        while code == OK:
            yield self.listing()
            code = self.step("mqs_next_communicator")

    def listing(self) -> Listing:
        communicator = Communicator()
        self.step("mqs_get_communicator", byref(communicator))
        listing = Listing(ctypes.pointer(communicator))
        ranks = (c_int * communicator.size)()
        if self.step("mqs_get_comm_group", ranks) == OK:
            listing.world_ranks = ranks
        for queue in QUEUES:
            code = self.step("mqs_setup_operation_iterator", queue)
            operations = list(self.operations()) if code == OK else []
            listing.counts[queue] = -1 if code == NO_INFORMATION else len(operations)
            listing.operations[queue] = (Operation * len(operations))(*operations)
        return listing

    def operations(self) -> Iterator[Any]:
        operation = Operation()
        while self.step("mqs_next_operation", operation) == OK:
            yield operation
            operation = Operation()

    def rank(self) -> int:
        return call(self.plugin.mqs_get_global_rank, self.debuggee.handle)

    def close(self) -> None:
        self.plugin.mqs_destroy_process_info(c_void_p(self.debuggee.infos["process"]))
        self.plugin.mqs_destroy_image_info(c_void_p(self.debuggee.infos["image"]))
        del Debuggee.by_number[self.debuggee.number]
