/* Stacks that are hard to walk, chosen by the first argument. It needs no MPI. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline, optimize("no-optimize-sibling-calls")))

static volatile int forever = 1;

static void announce(void)
{
    printf("pid 0 %d\n", getpid());
    fflush(stdout);
}

OWN_FRAME void rest(void)
{
    while (forever)
        pause(); /* line: rest */
}

OWN_FRAME static void handler(int number)
{
    (void)number;
    announce();
    rest();
}

OWN_FRAME static void take_signal_on_another_stack(void)
{
    stack_t stack = {.ss_sp = malloc(1 << 18), .ss_size = 1 << 18};
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    sigaltstack(&stack, NULL);
    sigaction(SIGSEGV, &action, NULL);
    *(volatile int *)(long)!forever = 0; /* line: fault */
}

OWN_FRAME static void read_the_clock(void)
{
    for (struct timespec now; forever;)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

OWN_FRAME static void descend(int depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        rest();
}

static void *start_descent(void *depth)
{
    descend(atoi(depth));
    return NULL;
}

/* The parent of a vfork sleeps where no signal and no debugger can stop it. */
OWN_FRAME static void sleep_uninterruptibly(void)
{
    if (vfork() == 0) {
        while (access("wake", F_OK) != 0)
            usleep(10000);
        _exit(0);
    }
    exit(0);
}

/* The rule for its caller's frame is DW_CFA_def_cfa_expression: a DW_OP_skip back to itself. */
void rest_under_an_endless_rule(void);
__asm__(".pushsection .text\n"
        "rest_under_an_endless_rule: .cfi_startproc\n"
        ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff\n"
        "push %rax; call rest; .cfi_endproc\n"
        ".popsection");

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc < 2)
        return 2;
    if (strcmp(argv[1], "signal") == 0)
        take_signal_on_another_stack();
    if (strcmp(argv[1], "library") == 0) {
        void (*call_back)(void (*)(int)) = dlsym(dlopen(argv[2], RTLD_NOW), "call_back");
        call_back(handler);
    }
    if (strcmp(argv[1], "threads") == 0)
        for (int count = atoi(argv[2]); count > 0; count--)
            pthread_create(&thread, NULL, start_descent, argv[3]);
    if (strcmp(argv[1], "sparse") == 0)
        *(char *)mmap(NULL, 10L << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) = 1;
    announce();
    if (strcmp(argv[1], "endless") == 0)
        rest_under_an_endless_rule();
    if (strcmp(argv[1], "headless") == 0) {
        pthread_create(&thread, NULL, start_descent, "1");
        pthread_exit(NULL);
    }
    if (strcmp(argv[1], "clock") == 0)
        read_the_clock();
    else if (strcmp(argv[1], "vfork") == 0)
        sleep_uninterruptibly();
    else
        rest();
    return 0;
}
