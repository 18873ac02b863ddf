"""Makes gdb show MPI handles and queues. Load it with `source mpiscope-gdb.py`."""


def load_mpiscope() -> None:
    """Imports the package beside this file, and leaves gdb's own Python as it was."""
    import sys
    from pathlib import Path

    search_path, dont_write_bytecode = sys.path[:], sys.dont_write_bytecode
    sys.path.insert(0, str(Path(__file__).resolve().parent))
    # Compiled files would outlive the package that installed their sources.
    sys.dont_write_bytecode = True
    try:
        from mpiscope_gdb import commands, printer
    finally:
        sys.path[:], sys.dont_write_bytecode = search_path, dont_write_bytecode
    printer.register()
    commands.register()


load_mpiscope()
