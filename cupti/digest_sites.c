#include "cupti/digest_sites.h"
#include "cupti/stacks.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *sites;
static size_t site_count;
static _Atomic uint32_t *turns; // by number
static bool device_sent[WIRE_DEVICES];

static int compare_sites(const void *first, const void *second)
{
    uint64_t a = ((const struct digest_site *)first)->key, b = ((const struct digest_site *)second)->key;
    return (a > b) - (a < b);
}

static uint64_t mixed(uint64_t key, const void *words, size_t size)
{
    for (size_t offset = 0; offset < size; offset += sizeof key) {
        uint64_t word = 0;
        memcpy(&word, (const char *)words + offset, size - offset < sizeof word ? size - offset : sizeof word);
        key = (key ^ word) * 0x9e3779b97f4a7c15;
        key ^= key >> 29;
    }
    return key;
}

static uint64_t with_text(uint64_t key, const char *text)
{
    return mixed(key, text, strlen(text) + 1);
}

// Python's stack says all that is needed, and walking the native one under it would take longer than the launch.
static uint64_t key_of_caller(const struct torch_place *place)
{
    if (place->op)
        return with_text(mixed(0, place->marks, sizeof place->marks), place->op);
    struct wire_call call = {0};
    const struct wire_names *names = &call.names;
    python_describe(&call.script);
    names_describe(&call.names);
    uint64_t numbers[] = {call.script.line, names->origin.line, names->graph, names->graph_line, names->fusion};
    uint64_t key = with_text(with_text(mixed(0, numbers, sizeof numbers), call.script.file), names->origin.file);
    key = with_text(with_text(key, names->op), names->module);
    return call.script.line ? key : mixed(key, call.frames, stacks_walk(call.frames) * sizeof(void *));
}

// With the lock held.
static struct digest_site *introduce(struct wire_launch *launch, const struct known_kernel *kernel, bool in_operator)
{
    size_t name_size = kernel ? strnlen(kernel->name, WIRE_NAME_MAX) : 0;
    const struct digest_board *board = &link_shared()->board;
    char *message = malloc(sizeof *launch + name_size);
    if (!message)
        return NULL;
    if (kernel && !device_sent[kernel->device]) {
        struct wire_device device = driver_describe_device((CUdevice)kernel->device);
        device_sent[kernel->device] = link_send(MESSAGE_DEVICE, &(struct iovec){&device, sizeof device}, 1);
    }
    // A framework's own code is too large to read for every kernel.
    if (kernel && !in_operator)
        code_send(&kernel->handle);
    launch->shape.module = in_operator ? 0 : launch->shape.module;
    memcpy(mempcpy(message, launch, sizeof *launch), kernel ? kernel->name : "", name_size);
    uint32_t number = link_ask(MESSAGE_SITE, (struct iovec){message, sizeof *launch + name_size});
    free(message);
    size_t outputs_size = board->output_count * sizeof *board->outputs;
    struct digest_site *site = number && number < SITES_MAX ? malloc(sizeof *site + outputs_size) : NULL;
    if (site) {
        *site =
            (struct digest_site){0, number, board->format, board->variable_count, .output_count = board->output_count};
        memcpy(site->outputs, board->outputs, outputs_size);
    }
    bool pushed = site && kernel && kernel->context && context_enter(kernel->context);
    for (uint32_t i = 0; site && kernel && kernel->context && i < site->variable_count && i < PLAN_VARIABLES; i++)
        site->variables[i] = code_find_variable(&kernel->handle, board->variables[i]);
    context_leave(pushed);
    return site;
}

const struct digest_site *site_of_call(const struct call *call, enum deed deed, const struct known_kernel *kernel,
                                       const struct wire_shape *shape, const struct torch_place *place)
{
    uint64_t key = mixed(key_of_caller(place) + deed, shape, sizeof *shape);
    pthread_mutex_lock(&lock);
    turns = turns ? turns : calloc(SITES_MAX, sizeof *turns);
    struct digest_site **found = tfind(&(struct digest_site){key, .number = 0}, &sites, compare_sites);
    struct digest_site *site = found ? *found : NULL;
    if (!site && turns && site_count++ < SITES_MAX) {
        struct wire_launch launch = {*shape, .ordinal = deed};
        call_describe(call, &launch.call);
        if ((site = introduce(&launch, kernel, place->op))) {
            site->key = key;
            tsearch(site, &sites, compare_sites);
        }
    }
    pthread_mutex_unlock(&lock);
    return site;
}

struct turn_at_site site_take_turn(const struct digest_site *site)
{
    return (struct turn_at_site){site->number, ++turns[site->number]};
}

bool is_wanted(struct turn_at_site launch)
{
    const struct digest_board *board = &link_shared()->board;
    for (uint32_t i = board->wanted_count; i--;)
        if (board->wanted[i].site == launch.site && board->wanted[i].turn == launch.turn)
            return true;
    return false;
}
