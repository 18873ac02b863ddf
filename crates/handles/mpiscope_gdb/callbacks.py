"""The callbacks through which a plugin reads an inferior."""

from __future__ import annotations

import ctypes
import itertools
import sys
from ctypes import POINTER, c_char_p, c_int, c_ulong, c_void_p
from typing import TYPE_CHECKING, Any, ClassVar

import gdb

from .headers import FAILED, NO_INFORMATION, OK
from .lookup import complete_type, in_c, member_offset, symbol_address

if TYPE_CHECKING:
    from collections.abc import Callable


class Debuggee:
    """One inferior as the plugin sees it. Its number is both its image and its process."""

    by_number: ClassVar[dict[int, Debuggee]] = {}
    types: ClassVar[list[gdb.Type]] = []
    numbers = itertools.count(1)

    def __init__(self) -> None:
        self.number = next(self.numbers)
        self.handle = c_void_p(self.number)
        self.inferior = gdb.selected_inferior()
        self.big_endian = "big endian" in gdb.execute("show endian", to_string=True)
        self.infos: dict[str, int | None] = {"image": None, "process": None}
        self.type_handles: dict[bytes, int | None] = {}
        self.symbols: dict[bytes, int] = {}
        self.function_name = ctypes.create_string_buffer(0)
        self.by_number[self.number] = self


interruptions: list[KeyboardInterrupt] = []
log: list[str] = []


def callback(result: Any, failure: int | None, *arguments: Any) -> Callable[..., Any]:
    """Makes a C function. An exception cannot cross the plugin, so it gives `failure`."""

    def wrap(function: Callable[..., Any]) -> Any:
        def guarded(*values: Any) -> Any:
            try:
                return failure if interruptions else function(*values)
            except KeyboardInterrupt as interruption:
                interruptions.append(interruption)
            except (gdb.error, OverflowError, ValueError):
                pass
            return failure

        return ctypes.CFUNCTYPE(result, *arguments)(guarded)

    return wrap


@callback(None, None, c_char_p)
def note(text: bytes) -> None:
    log.append(text.decode(errors="replace"))


@callback(c_void_p, None, c_int)
def error_string(_code: int) -> int:
    return ctypes.addressof(UNREADABLE)


def info_slot(name: str) -> list[Any]:
    def put(number: int, info: int | None) -> None:
        Debuggee.by_number[number].infos[name] = info

    def get(number: int) -> int | None:
        return Debuggee.by_number[number].infos[name]

    put_type = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
    return [put_type(put), ctypes.CFUNCTYPE(c_void_p, c_void_p)(get)]


@callback(None, None, c_void_p, POINTER(c_int))
def type_sizes(_process: int, sizes: Any) -> None:
    with in_c():
        for index, name in enumerate(("short", "int", "long", "long long", "void *")):
            sizes[index] = int(gdb.parse_and_eval(f"sizeof({name})"))


@callback(c_int, NO_INFORMATION, c_void_p, c_char_p, POINTER(c_ulong))
def find_symbol(image: int, name: bytes, address: Any) -> int:
    symbols = Debuggee.by_number[image].symbols
    if name not in symbols:
        symbols[name] = symbol_address(name.decode())
    address[0] = symbols[name]
    return OK if symbols[name] else NO_INFORMATION


@callback(c_int, NO_INFORMATION, c_void_p, c_char_p, c_int, POINTER(c_ulong))
def find_function(image: int, name: bytes, _language: int, address: Any) -> Any:
    return find_symbol(image, name, address)


@callback(c_void_p, None, c_void_p, c_char_p, c_int)
def find_type(image: int, name: bytes, _language: int) -> int | None:
    """A type's handle is its place in a list, counting from 1."""
    handles = Debuggee.by_number[image].type_handles
    if name not in handles:
        found = complete_type(name.decode())
        if found is not None:
            Debuggee.types.append(found)
        handles[name] = None if found is None else len(Debuggee.types)
    return handles[name]


@callback(c_int, -1, c_void_p, c_char_p)
def field_offset(handle: int, path: bytes) -> int:
    offset = member_offset(Debuggee.types[handle - 1], path.decode())
    return -1 if offset is None else offset


@callback(c_int, -1, c_void_p)
def size_of(handle: int) -> int:
    return Debuggee.types[handle - 1].sizeof


@callback(c_int, -1, c_void_p)
def unknown_rank(_process: int) -> int:
    return -1


@callback(c_void_p, None, c_void_p)
def image_of(process: int) -> int:
    return process


@callback(c_int, FAILED, c_void_p, c_ulong, c_int, c_void_p)
def fetch(process: int, address: int, length: int, into: int) -> int:
    memory = Debuggee.by_number[process].inferior.read_memory(address, length)
    ctypes.memmove(into, bytes(memory), length)
    return OK


@callback(None, None, c_void_p, c_void_p, c_void_p, c_int)
def to_host(process: int, source: int, into: int, length: int) -> None:
    same = Debuggee.by_number[process].big_endian == (sys.byteorder == "big")
    ctypes.memmove(into, ctypes.string_at(source, length)[:: 1 if same else -1], length)


@callback(c_void_p, None, c_void_p, c_ulong)
def function_name(process: int, address: int) -> int | None:
    answer = gdb.execute(f"info symbol {address:#x}", to_string=True)
    name, found, _ = answer.partition(" in section ")
    debuggee = Debuggee.by_number[process]
    debuggee.function_name = ctypes.create_string_buffer(name.encode())
    return ctypes.addressof(debuggee.function_name) if found else None


def table(*functions: Any) -> Any:
    """Each pointer keeps its function alive, and the table keeps the pointers."""
    pointers = [ctypes.cast(function, c_void_p) for function in functions]
    result: Any = (c_void_p * len(pointers))(*pointers)
    result.functions = functions
    return result


LIBC = ctypes.CDLL(None)
UNREADABLE = ctypes.create_string_buffer(b"gdb cannot read that memory")
SLOTS = info_slot("image") + info_slot("process")
BASIC = table(LIBC.malloc, LIBC.free, note, error_string, *SLOTS)
IMAGE = table(type_sizes, find_function, find_symbol, find_type, field_offset, size_of)
PROCESS = table(unknown_rank, image_of, fetch, to_host)
