#include "interpose/xla.h"
#include "interpose/host.h"
#include "interpose/texts.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { DEPTH_KEPT = 32, TITLES_MAX = 1 << 21 };

struct xla_title {
    const char *text, *locations;
    atomic_bool sent;
};

static _Thread_local struct {
    struct xla_title *titles[DEPTH_KEPT], *latest;
    size_t depth;
} thread;

static bool starts(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

// An instruction's title is followed by its HLO, its merged stacks and the HLO that it calls. Only the stacks are kept.
struct xla_title *xla_register(const char *text)
{
    static _Atomic size_t count;
    if (thread.latest && starts(text, "\n- ") && !thread.latest->locations)
        thread.latest->locations = text_keep(text);
    if (!starts(text, "Thunk:#") && !starts(text, "XlaModule:#"))
        return NULL;
    text = count++ < TITLES_MAX ? text_keep(text) : NULL;
    thread.latest = text ? calloc(1, sizeof *thread.latest) : NULL;
    if (thread.latest)
        thread.latest->text = text;
    return thread.latest;
}

void xla_push(struct xla_title *title)
{
    if (thread.depth < DEPTH_KEPT)
        thread.titles[thread.depth] = title;
    thread.depth++;
}

void xla_pop(void)
{
    thread.depth -= thread.depth != 0;
}

struct xla_place xla_place_now(void)
{
    struct xla_place place = {0};
    for (size_t i = 0; i < thread.depth && thread.depth <= DEPTH_KEPT; i++)
        if (thread.titles[i] && starts(thread.titles[i]->text, "Thunk"))
            place.thunk = thread.titles[i];
        else if (thread.titles[i])
            place = (struct xla_place){thread.titles[i], NULL};
    return place;
}

static struct iovec with_nul(const char *text)
{
    return (struct iovec){(void *)(text ? text : ""), (text ? strlen(text) : 0) + 1};
}

uint64_t xla_fusion_at(struct xla_place place)
{
    struct wire_graph message = {(uintptr_t)place.thunk};
    if (place.thunk && !place.thunk->sent) {
        struct iovec parts[] = {{&message, sizeof message},
                                with_nul(place.module ? place.module->text : NULL),
                                with_nul(place.thunk->text),
                                with_nul(place.thunk->locations)};
        link_send(MESSAGE_FUSION, parts, sizeof parts / sizeof *parts);
        place.thunk->sent = true;
    }
    return message.id;
}
