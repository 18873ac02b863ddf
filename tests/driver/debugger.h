/* A debugger written in C, which answers the callbacks from a recorded process.
 * Rust tests share their bindings with the plugins, so only C can catch a mistake in those. */
#ifndef DEBUGGER_H
#define DEBUGGER_H

/* The tests also build against Open MPI's own header. */
#ifndef MQS_HEADER
#define MQS_HEADER "mqs.h"
#endif
#include MQS_HEADER

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct mqs_image_ { mqs_image_info *info; };
struct mqs_process_ { mqs_process_info *info; };

extern mqs_image image;
extern mqs_process process;
extern const mqs_basic_callbacks basic_callbacks;
extern const mqs_image_callbacks image_callbacks;
extern const mqs_process_callbacks process_callbacks;

/* Reads the text form of tests/src/image.rs. */
void load_process(const char *path);

extern long live_blocks;          /* from the malloc callback, and not yet freed */
extern long mallocs_until_failure; /* that one call fails; negative for none */
extern long fetches_until_failure;

extern void *plugin;
/* The header's own declaration checks each call. */
#define PLUGIN(name) ((__typeof__(&name))dlsym(plugin, #name))

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition), exit(1)))

#endif
