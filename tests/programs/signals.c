/* Stands for a launcher: prints each signal that it gets, until SIGTERM comes after its parent is gone. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    pid_t parent = getppid();
    sigset_t all;
    int number;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setlinebuf(stdout);
    printf("child of %d\n", parent);
    do {
        sigwait(&all, &number);
        printf("signal %d\n", number);
    } while (number != SIGTERM || getppid() == parent);
    return 0;
}
