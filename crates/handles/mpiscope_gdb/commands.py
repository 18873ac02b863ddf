"""The `mpi` command."""

from __future__ import annotations

from ctypes import byref, c_long, c_ulong
from typing import Any

import gdb

from .headers import OK, TEXT
from .plugin import PLUGIN, demand


def evaluate(expression: str) -> gdb.Value:
    if not expression.strip():
        raise gdb.GdbError("an expression is missing\nhelp: see `help mpi`")
    value = gdb.parse_and_eval(expression)
    references = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
    is_reference = value.type.strip_typedefs().code in references
    return value.referenced_value() if is_reference else value


class Mpi(gdb.Command):
    """Show the MPI state of the selected inferior.

    `print` also shows what any MPI handle or status is; `print/r` gives the raw value."""

    def __init__(self) -> None:
        super().__init__("mpi", gdb.COMMAND_DATA, gdb.COMPLETE_COMMAND, prefix=True)

    def invoke(self, argument: str, _from_tty: bool) -> None:
        if argument:
            raise gdb.GdbError(f"there is no `mpi {argument}`\nhelp: see `help mpi`")
        gdb.execute("help mpi")


class Subcommand(gdb.Command):
    """A command whose text comes from a plugin."""

    takes_kind = False

    def __init__(self) -> None:
        super().__init__(f"mpi {type(self).__name__.lower()}", gdb.COMMAND_DATA)

    def text(self, argument: str) -> str:
        raise NotImplementedError

    def invoke(self, argument: str, _from_tty: bool) -> None:
        try:
            gdb.write(self.text(argument.strip()))
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None

    def complete(self, text: str, _word: str | None) -> Any:
        if self.takes_kind and " " not in text:
            return [kind for kind in PLUGIN.kinds() if kind.startswith(text)]
        return gdb.COMPLETE_EXPRESSION


class Queues(Subcommand):
    """Show pending sends, posted receives and unexpected messages.
    Usage: mpi queues"""

    def text(self, _argument: str) -> str:
        return demand(PLUGIN.library.mpiscope_list_queues, PLUGIN.process())


class Handles(Subcommand):
    """List the live MPI objects.
    Usage: mpi handles [KIND]

    KIND is a handle's type, with or without MPI_, such as comm or request."""

    takes_kind = True

    def text(self, argument: str) -> str:
        kind = argument.encode() or None
        return demand(PLUGIN.library.mpiscope_list, PLUGIN.process(), kind, TEXT)


class Describe(Subcommand):
    """Show all that is known of a handle or a status.
    Usage: mpi describe EXPR"""

    def text(self, argument: str) -> str:
        value = evaluate(argument)
        type_name = PLUGIN.known_type(value.type) or str(value.type).encode()
        code, text = PLUGIN.describe(value, type_name, TEXT)
        if code != OK:
            raise gdb.GdbError(text)
        return text


class Fortran(Subcommand):
    """Show the object behind a Fortran INTEGER handle, or a status array.
    Usage: mpi fortran KIND EXPR

    KIND is a handle's type, with or without MPI_, such as comm or request."""

    takes_kind = True

    def text(self, argument: str) -> str:
        word, _, expression = argument.partition(" ")
        value, handle = evaluate(expression), c_ulong()
        code = value.type.strip_typedefs().code
        if code not in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_ARRAY):
            remedy = "help: for the types of `use mpi_f08`, use `mpi describe`"
            raise gdb.GdbError(
                f"`{expression}` is neither an integer nor an array\n{remedy}"
            )
        is_array = code == gdb.TYPE_CODE_ARRAY
        number = c_long(int(value.address if is_array and value.address else value))
        about = (PLUGIN.process(), word.encode())
        demand(PLUGIN.library.mpiscope_f2c, *about, number, byref(handle))
        return demand(PLUGIN.library.mpiscope_describe, *about, handle, TEXT)


def register() -> None:
    for command in (Mpi, Queues, Handles, Describe, Fortran):
        command()
