#define _GNU_SOURCE
#include "debugger.h"

/* One line of the recording. */
typedef struct Fact {
    struct Fact *next;
    char *line, *kind, *name;
    unsigned long value;  /* an address, a size or an offset */
    unsigned char *bytes; /* for memory */
    size_t length;
} Fact;

static Fact *facts;
mqs_image image;
mqs_process process;
void *plugin;
long live_blocks, mallocs_until_failure = -1, fetches_until_failure = -1;

static void unload_process(void)
{
    for (Fact *next; facts; facts = next) next = facts->next, free(facts->line), free(facts);
}

static unsigned nibble(char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; }

void load_process(const char *path)
{
    FILE *file = fopen(path, "r");
    CHECK(file);
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, file) > 0; line = NULL, room = 0) {
        Fact *fact = malloc(sizeof *fact);
        char *rest = line;
        *fact = (Fact){.next = facts, .line = line};
        fact->kind = strsep(&rest, " "), fact->name = strsep(&rest, " ");
        fact->value = strtoul(strcmp(fact->kind, "memory") ? rest : fact->name, NULL, 16);
        if (!strcmp(fact->kind, "memory")) {
            fact->bytes = (unsigned char *)rest, fact->length = strlen(rest) / 2;
            for (size_t i = 0; i < fact->length; i++) fact->bytes[i] = nibble(rest[2 * i]) << 4 | nibble(rest[2 * i + 1]);
        }
        facts = fact;
    }
    free(line), fclose(file), atexit(unload_process);
}

static Fact *find(const char *kind, const char *name)
{
    Fact *fact = facts;
    while (fact && (strcmp(fact->kind, kind) || strcmp(fact->name, name))) fact = fact->next;
    return fact;
}

static void *allocate(size_t size)
{
    if (mallocs_until_failure-- == 0) return NULL;
    live_blocks++;
    return malloc(size);
}

static void release(void *block) { live_blocks -= block != NULL, free(block); }
static void print(const char *text) { (void)text, CHECK(!"the plugin is silent"); }
static char *error_string(int code) { return (void)code, "cannot read"; }
static void put_image(mqs_image *of, mqs_image_info *info) { of->info = info; }
static mqs_image_info *get_image(mqs_image *of) { return of->info; }
static void put_process(mqs_process *of, mqs_process_info *info) { of->info = info; }
static mqs_process_info *get_process(mqs_process *of) { return of->info; }

static void type_sizes(mqs_process *of, mqs_target_type_sizes *sizes)
{
    const int five[] = {sizeof(short), sizeof(int), sizeof(long), sizeof(long long), sizeof(void *)};
    (void)of, memcpy(sizes, five, sizeof five);
}

static int find_symbol(mqs_image *in, char *name, mqs_taddr_t *address)
{
    Fact *symbol = find("symbol", name);
    CHECK(in == &image);
    return symbol ? (*address = symbol->value, mqs_ok) : mqs_no_information;
}

static int find_function(mqs_image *in, char *name, mqs_lang_code language, mqs_taddr_t *address)
{
    return (void)language, find_symbol(in, name, address);
}

static mqs_type *find_type(mqs_image *in, char *name, mqs_lang_code language)
{
    return (void)in, (void)language, (mqs_type *)find("type", name);
}

static int field_offset(mqs_type *type, char *member)
{
    char path[200];
    snprintf(path, sizeof path, "%s.%s", ((Fact *)type)->name, member);
    Fact *offset = find("type", path);
    return offset ? (int)offset->value : -1;
}

static int size_of(mqs_type *type) { return ((Fact *)type)->value; }
static int no_rank(mqs_process *of) { return (void)of, -1; }
static mqs_image *image_of(mqs_process *of) { return (void)of, &image; }
static void to_host(mqs_process *of, const void *from, void *to, int length) { (void)of, memmove(to, from, length); }

static int fetch(mqs_process *of, mqs_taddr_t address, int length, void *to)
{
    CHECK(of == &process && length > 0);
    if (fetches_until_failure-- == 0) return mqs_first_user_code;
    for (Fact *block = facts; block; block = block->next) {
        if (!block->bytes || address < block->value || address - block->value + length > block->length) continue;
        memcpy(to, block->bytes + (address - block->value), length);
        return mqs_ok;
    }
    return mqs_first_user_code;
}

const mqs_basic_callbacks basic_callbacks = {allocate, release, print, error_string, put_image, get_image, put_process, get_process};
const mqs_image_callbacks image_callbacks = {type_sizes, find_function, find_symbol, find_type, field_offset, size_of};
const mqs_process_callbacks process_callbacks = {no_rank, image_of, fetch, to_host};
