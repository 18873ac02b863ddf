"""What gdb knows of types, symbols and values."""

from __future__ import annotations

import contextlib
import functools
import re
from typing import TYPE_CHECKING

import gdb

if TYPE_CHECKING:
    from collections.abc import Iterator

FEW_MEMBERS = 5


@contextlib.contextmanager
def in_c() -> Iterator[None]:
    """Looks names up by C's rules, whatever the selected frame is written in."""
    language = gdb.parameter("language")
    gdb.execute("set language c", to_string=True)
    try:
        yield
    finally:
        gdb.execute(f"set language {language}", to_string=True)


def complete_type(name: str) -> gdb.Type | None:
    with in_c():
        for spelling in (name, f"struct {name}"):
            with contextlib.suppress(gdb.error):
                found = gdb.lookup_type(spelling).strip_typedefs()
                if found.sizeof:
                    return found
    return None


def symbol_address(name: str) -> int:
    """A global's address, or 0. `&name` would first try the name on every source file."""
    with in_c(), contextlib.suppress(gdb.error):
        answer = gdb.execute(f"info address {name}", to_string=True)
        address = re.search(r"(?:at address|is at) (0x[0-9a-f]+)", answer)
        if address:
            return int(address[1], 16)
    return 0


def member_offset(outer: gdb.Type, path: str) -> int | None:
    """The offset of `a` or `a.b.c`. An anonymous member's members count as its owner's."""
    outer = outer.strip_typedefs()
    if outer.code not in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return None
    first, _, rest = path.partition(".")
    for field in outer.fields():
        inner: int | None = None
        if field.type is not None and not field.name:
            inner = member_offset(field.type, path)
        elif field.type is not None and field.name == first:
            inner = member_offset(field.type, rest) if rest else 0
        if inner is not None:
            return (field.bitpos or 0) // 8 + inner
    return None


def type_names(of: gdb.Type) -> Iterator[str]:
    """Each name of a type, from the outermost typedef inwards."""
    while of.code == gdb.TYPE_CODE_TYPEDEF:
        yield of.name or ""
        of = of.target()
    if of.code == gdb.TYPE_CODE_PTR:
        yield f"{of.target().strip_typedefs().tag} *"
    elif of.code == gdb.TYPE_CODE_STRUCT:
        yield of.name or ""
        yield from (f"{of.name}%{field.name}" for field in of.fields()[:FEW_MEMBERS])


def bytes_of(value: gdb.Value) -> bytes:
    """Works also for a value that is in a register, or only in gdb's history."""
    size = value.type.sizeof
    # A cast may take over the very value that gdb is printing, so it gets a copy.
    array = gdb.Value(value).cast(byte_type().array(size - 1))
    return bytes(int(array[index]) & 0xFF for index in range(size))


@functools.lru_cache(maxsize=1)
def byte_type() -> gdb.Type:
    with in_c():
        return gdb.lookup_type("unsigned char")
