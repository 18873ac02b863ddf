/*
 * Debug information, in C, for the variables that symbols.rs defines.
 *
 * A debugger that looks a name up by its debug information would otherwise find the MPI library's
 * variable instead of ours. These are common symbols, which yield to the definitions in Rust.
 */

char MPIR_dll_name[4096];
char **mpimsgq_dll_locations;
char **mpidbg_dll_locations;
volatile int MPIR_debug_gate;
volatile int MPIR_debug_state;
char *MPIR_debug_abort_string;

/* Linkers discard the debug information of a file from which they keep nothing. */
__attribute__((used, section(".init_array"))) static void (*const keep[0])(void);
