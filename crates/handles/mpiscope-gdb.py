"""Makes gdb show MPI handles and queues. Load it with `source mpiscope-gdb.py`.

This is only a debugger's side of mqs.h, mpidbg.h and mpiscope.h: it answers the
plugins' callbacks from gdb, and prints the text that they give back.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import itertools
import os
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_long, c_size_t, c_ulong, c_void_p
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import gdb

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

# From the headers.
OK, NO_INFORMATION, END_OF_LIST, FAILED = 0, 1, 2, 100
NOT_SUPPORTED = 2
LINE, TEXT = 0, 1
QUEUES = range(3)
Operation = c_long * 52
FEW_MEMBERS = 5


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


# ---- What gdb knows ----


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
    with in_c(), contextlib.suppress(gdb.error):
        return int(gdb.parse_and_eval(f"(unsigned long) &'{name}'"))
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


def printable(text: str) -> str:
    """gdb refuses a value's text if the locale cannot spell it."""
    charset = getattr(gdb, "target_charset", lambda: "ascii")()
    return text.encode(charset, "backslashreplace").decode(charset)


# ---- The callbacks ----


class Debuggee:
    """One inferior as one plugin sees it. Its number is both its image and its process."""

    by_number: ClassVar[dict[int, Debuggee]] = {}
    types: ClassVar[list[gdb.Type]] = []
    numbers = itertools.count(1)

    def __init__(self, same: Debuggee | None = None) -> None:
        """gdb is slow to look names up, so two plugins share what is known."""
        self.number = next(self.numbers)
        self.handle = c_void_p(self.number)
        self.inferior = gdb.selected_inferior()
        self.big_endian = "big endian" in gdb.execute("show endian", to_string=True)
        self.infos: dict[str, int | None] = {"image": None, "process": None}
        self.type_handles: dict[bytes, int | None] = same.type_handles if same else {}
        self.symbols: dict[bytes, int] = same.symbols if same else {}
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


# ---- The plugins ----


def call(function: Any, *arguments: Any) -> int:
    """Calls a plugin, and then passes on a Ctrl-C that came meanwhile."""
    code = int(function(*arguments))
    if interruptions:
        interruptions.clear()
        Plugins.forget()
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
    here = SCRIPT.parent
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


class Plugins:
    """The two libraries, and the inferiors that the handles plugin has set up."""

    stale = False

    def __init__(self) -> None:
        self.queues = load("libmpiscope_msgq.so")
        self.handles = load("libmpiscope_handles.so")
        self.queues.mqs_dll_error_string.restype = c_char_p
        self.handles.mpiscope_kind_name.restype = c_char_p
        self.queues.mqs_setup_basic_callbacks(BASIC)
        self.handles.mpidbg_init_once(BASIC)
        self.attached: dict[tuple[int, int], tuple[Debuggee, str]] = {}
        self.knows_type = functools.lru_cache(maxsize=None)(
            self.handles.mpiscope_knows_type
        )

    @classmethod
    def forget(cls, _event: object = None) -> None:
        """Symbols may have come or gone. This can happen inside a callback, so it only marks."""
        cls.stale = True

    def process(self) -> c_void_p:
        """The selected inferior, set up for the handles plugin."""
        if Plugins.stale:
            Plugins.stale = False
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
        call(self.handles.mpidbg_init_per_image, debuggee.handle, IMAGE, None)
        if (
            call(self.handles.mpidbg_init_per_process, debuggee.handle, PROCESS, None)
            != OK
        ):
            return debuggee, "".join(
                log
            ).strip() or "the plugin cannot read this process"
        self.handles.mpiscope_set_function_namer(debuggee.handle, function_name)
        return debuggee, ""

    def detach(self) -> None:
        for debuggee, _ in self.attached.values():
            handle, infos = debuggee.handle, debuggee.infos
            self.handles.mpidbg_finalize_per_process(handle, c_void_p(infos["process"]))
            self.handles.mpidbg_finalize_per_image(handle, c_void_p(infos["image"]))
        self.attached.clear()
        Debuggee.by_number.clear()
        Debuggee.types.clear()

    def kinds(self) -> list[str]:
        names = map(self.handles.mpiscope_kind_name, itertools.count())
        return [name.decode() for name in itertools.takewhile(bool, names)]

    def known_type(self, of: gdb.Type) -> bytes | None:
        return next(filter(self.knows_type, map(str.encode, type_names(of))), None)

    def describe(
        self, value: gdb.Value, type_name: bytes, form: int
    ) -> tuple[int, str]:
        content = bytes_of(value)
        address = c_ulong(0 if value.address is None else int(value.address))
        arguments = (type_name, address, content, c_size_t(len(content)), form)
        return ask(self.handles.mpiscope_describe_variable, self.process(), *arguments)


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


# ---- What the user sees ----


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
        type_name = PLUGINS.known_type(value.type)
        if type_name is None:
            return None
        try:
            code, text = PLUGINS.describe(value, type_name, LINE)
        except (gdb.error, gdb.GdbError):
            return None
        return None if code == NOT_SUPPORTED else Printed(printable(text))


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
            return [kind for kind in PLUGINS.kinds() if kind.startswith(text)]
        return gdb.COMPLETE_EXPRESSION


class Queues(Subcommand):
    """Show pending sends, posted receives and unexpected messages.
    Usage: mpi queues"""

    def text(self, _argument: str) -> str:
        with contextlib.closing(QueueWalk(PLUGINS.queues, PLUGINS.process())) as walk:
            listings, rank = list(walk.listings()), walk.rank()
        array, count = (Listing * len(listings))(*listings), c_size_t(len(listings))
        return demand(PLUGINS.handles.mpiscope_describe_queues, rank, array, count)


class Handles(Subcommand):
    """List the live MPI objects.
    Usage: mpi handles [KIND]

    KIND is a handle's type, with or without MPI_, such as comm or request."""

    takes_kind = True

    def text(self, argument: str) -> str:
        kind = argument.encode() or None
        return demand(PLUGINS.handles.mpiscope_list, PLUGINS.process(), kind, TEXT)


class Describe(Subcommand):
    """Show all that is known of a handle or a status.
    Usage: mpi describe EXPR"""

    def text(self, argument: str) -> str:
        value = evaluate(argument)
        type_name = PLUGINS.known_type(value.type) or str(value.type).encode()
        code, text = PLUGINS.describe(value, type_name, TEXT)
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
            raise gdb.GdbError(f"`{expression}` is neither an integer nor an array")
        is_array = code == gdb.TYPE_CODE_ARRAY
        number = c_long(int(value.address if is_array and value.address else value))
        about = (PLUGINS.process(), word.encode())
        demand(PLUGINS.handles.mpiscope_f2c, *about, number, byref(handle))
        return demand(PLUGINS.handles.mpiscope_describe, *about, handle, TEXT)


SCRIPT = Path(__file__).resolve()
PLUGINS = Plugins()
for event in (gdb.events.new_objfile, gdb.events.clear_objfiles, gdb.events.exited):
    event.connect(Plugins.forget)
gdb.pretty_printers[:] = [
    it for it in gdb.pretty_printers if getattr(it, "name", "") != "mpiscope"
]
gdb.pretty_printers.append(Printer())
for command in (Mpi, Queues, Handles, Describe, Fortran):
    command()
