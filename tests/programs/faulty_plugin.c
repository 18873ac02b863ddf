/* A message-queue plugin that misbehaves, as FAULT says, while a rank is stopped. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int mqs_version_compatibility(void)
{
    return 2;
}

int mqs_setup_image(void)
{
    const char *fault = getenv("FAULT");
    puts("plugin at work");
    fflush(stdout);
    if (strcmp(fault, "crash") == 0)
        raise(SIGABRT);
    if (strcmp(fault, "exit") == 0)
        exit(3);
    for (;;)
        pause();
}

#define UNUSED(name) void mqs_##name(void) {}
UNUSED(setup_basic_callbacks) UNUSED(version_string) UNUSED(dll_error_string)
UNUSED(image_has_queues) UNUSED(destroy_image_info)
UNUSED(setup_process) UNUSED(process_has_queues) UNUSED(destroy_process_info)
UNUSED(update_communicator_list) UNUSED(setup_communicator_iterator)
UNUSED(get_communicator) UNUSED(next_communicator)
UNUSED(setup_operation_iterator) UNUSED(next_operation)
