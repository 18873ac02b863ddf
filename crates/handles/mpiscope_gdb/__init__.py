"""A debugger's side of mqs.h, mpidbg.h and mpiscope.h.

It answers the plugins' callbacks from gdb, and prints the text that they give back.
"""
