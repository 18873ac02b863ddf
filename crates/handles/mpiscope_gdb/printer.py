"""Makes `print` and backtraces show handles as what they are."""

from __future__ import annotations

import gdb

from .headers import LINE, NOT_SUPPORTED
from .plugin import PLUGIN


def printable(text: str) -> str:
    """gdb refuses a value's text if the locale cannot spell it."""
    charset = getattr(gdb, "target_charset", lambda: "ascii")()
    return text.encode(charset, "backslashreplace").decode(charset)


class Printed:
    def __init__(self, text: str) -> None:
        self.text = text

    def to_string(self) -> str:
        return self.text


class Printer:
    """Leaves a value to gdb unless the plugin knows both its type and the inferior's MPI."""

    name = "mpiscope"
    enabled = True

    def __call__(self, value: gdb.Value) -> Printed | None:
        type_name = PLUGIN.known_type(value.type)
        if type_name is None:
            return None
        try:
            code, text = PLUGIN.describe(value, type_name, LINE)
        except (gdb.error, gdb.GdbError):
            return None
        return None if code == NOT_SUPPORTED else Printed(printable(text))


def register() -> None:
    """Replaces the printer of an earlier `source`."""
    others = [it for it in gdb.pretty_printers if getattr(it, "name", "") != "mpiscope"]
    gdb.pretty_printers[:] = [*others, Printer()]
