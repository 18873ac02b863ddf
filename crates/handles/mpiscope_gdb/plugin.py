"""Loading the plugin, setting inferiors up for it, and calling it."""

from __future__ import annotations

import ctypes
import functools
import itertools
import os
from ctypes import byref, c_char_p, c_size_t, c_ulong, c_void_p
from pathlib import Path
from typing import Any

import gdb

from . import callbacks
from .callbacks import BASIC, IMAGE, LIBC, PROCESS, Debuggee, interruptions, log
from .headers import OK
from .lookup import bytes_of, type_names


def call(function: Any, *arguments: Any) -> int:
    """Calls a plugin, and then passes on a Ctrl-C that came meanwhile."""
    code = int(function(*arguments))
    if interruptions:
        interruptions.clear()
        Plugin.forget()
        raise KeyboardInterrupt
    return code


def ask(function: Any, *arguments: Any) -> tuple[int, str]:
    """Calls a function of mpiscope.h whose last parameter is the text."""
    text = c_char_p()
    try:
        code = call(function, *arguments, byref(text))
        return code, (text.value or b"").decode()
    finally:
        LIBC.free(text)


def demand(function: Any, *arguments: Any) -> str:
    code, text = ask(function, *arguments)
    if code != OK:
        raise gdb.GdbError(text)
    return text


def load(name: str) -> ctypes.PyDLL:
    """Finds a plugin as installed, or as built. gdb's own calls need Python's lock kept."""
    here = Path(__file__).resolve().parents[1]
    places = [
        here,
        *(here / "../.." / it for it in ("lib", "target/release", "target/debug")),
    ]
    if "MPISCOPE_LIBRARIES" in os.environ:
        places = [Path(os.environ["MPISCOPE_LIBRARIES"])]
    for place in places:
        if (place / name).is_file():
            return ctypes.PyDLL(str(place / name))
    raise gdb.GdbError(
        f"cannot find {name}\n"
        "help: run `mpiscope install`, or set MPISCOPE_LIBRARIES to its directory"
    )


class Plugin:
    """The handles plugin, and the inferiors that it has set up."""

    stale = False

    def __init__(self) -> None:
        self.library = load("libmpiscope_handles.so")
        self.library.mpiscope_kind_name.restype = c_char_p
        self.library.mpidbg_init_once(BASIC)
        self.attached: dict[tuple[int, int], tuple[Debuggee, str]] = {}
        self.knows_type = functools.lru_cache(maxsize=None)(
            self.library.mpiscope_knows_type
        )
        events = gdb.events
        for event in (events.new_objfile, events.clear_objfiles, events.exited):
            event.connect(self.forget)

    @classmethod
    def forget(cls, _event: object = None) -> None:
        """Symbols may have come or gone. This can happen inside a callback, so it only marks."""
        cls.stale = True

    def process(self) -> c_void_p:
        """The selected inferior, set up for the handles plugin."""
        if Plugin.stale:
            Plugin.stale = False
            self.detach()
        inferior = gdb.selected_inferior()
        if not inferior.pid:
            raise gdb.GdbError(
                "there is no process\nhelp: run, attach, or load a core file"
            )
        key = (inferior.num, inferior.pid)
        if key not in self.attached:
            self.attached[key] = self.attach()
        debuggee, refusal = self.attached[key]
        if refusal:
            raise gdb.GdbError(refusal)
        return debuggee.handle

    def attach(self) -> tuple[Debuggee, str]:
        debuggee = Debuggee()
        log.clear()
        call(self.library.mpidbg_init_per_image, debuggee.handle, IMAGE, None)
        init_process = self.library.mpidbg_init_per_process
        if call(init_process, debuggee.handle, PROCESS, None) != OK:
            reason = "".join(log).strip()
            return debuggee, reason or "the plugin cannot read this process"
        self.library.mpiscope_set_function_namer(
            debuggee.handle, callbacks.function_name
        )
        return debuggee, ""

    def detach(self) -> None:
        for debuggee, _ in self.attached.values():
            handle, infos = debuggee.handle, debuggee.infos
            self.library.mpidbg_finalize_per_process(handle, c_void_p(infos["process"]))
            self.library.mpidbg_finalize_per_image(handle, c_void_p(infos["image"]))
        self.attached.clear()
        Debuggee.by_number.clear()
        Debuggee.types.clear()

    def kinds(self) -> list[str]:
        names = map(self.library.mpiscope_kind_name, itertools.count())
        return [name.decode() for name in itertools.takewhile(bool, names)]

    def known_type(self, of: gdb.Type) -> bytes | None:
        return next(filter(self.knows_type, map(str.encode, type_names(of))), None)

    def describe(
        self, value: gdb.Value, type_name: bytes, form: int
    ) -> tuple[int, str]:
        content = bytes_of(value)
        address = c_ulong(0 if value.address is None else int(value.address))
        arguments = (type_name, address, content, c_size_t(len(content)), form)
        return ask(self.library.mpiscope_describe_variable, self.process(), *arguments)


PLUGIN = Plugin()
