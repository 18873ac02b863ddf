/*
 * The starter's side of the MPIR process acquisition interface.
 *
 * This is C, built with debug information, because debuggers look these names up with their C
 * types. starter.rs gives them their values.
 */

typedef struct MPIR_PROCDESC {
    char *host_name;
    char *executable_name;
    int pid;
} MPIR_PROCDESC;

MPIR_PROCDESC *MPIR_proctable;
int MPIR_proctable_size;
volatile int MPIR_being_debugged;
volatile int MPIR_debug_state;
char *MPIR_debug_abort_string;

/* Only their presence counts: we are no rank, and resuming us releases every rank. */
int MPIR_i_am_starter;
int MPIR_partial_attach_ok;

__attribute__((noinline)) void MPIR_Breakpoint(void)
{
    __asm__ volatile("" ::: "memory");
}
