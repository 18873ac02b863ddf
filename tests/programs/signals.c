/* Stands for a launcher: prints each signal that it gets, until its parent is gone. */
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
    while (getppid() == parent && sigwait(&all, &number) == 0)
        printf("signal %d\n", number);
    return 0;
}
