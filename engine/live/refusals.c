#include "engine/live/refusals.h"

#include <stdlib.h>
#include <string.h>

enum { UNASKED_MAX = 1024 };

static const char *kept(struct refusals *refusals, const char *text, size_t room)
{
    return arena_copy(&refusals->arena, text, strnlen(text, room));
}

void refusals_take(struct refusals *refusals, struct callsites *callsites, const struct wire_refusal *message)
{
    const char *kernel = (const char *)(message + 1);
    size_t count = 0;
    LIST_EACH(refusal, refusals->unasked) {
        bool is_own = refusal->thread == message->thread;
        refusal->was_passed |= is_own && message->news == REFUSAL_PASSED;
        if (!is_own || message->news != REFUSAL_ASKED)
            refusals->unasked.items[count++] = *refusal;
    }
    refusals->unasked.count = count;
    if (!count)
        arena_release(&refusals->arena);
    if (message->news != REFUSAL_MADE || count == UNASKED_MAX || !callsites_has_stub(callsites, &message->call, kernel))
        return;
    struct host_call call = callsites_find(callsites, &message->call, kernel);
    call.range = NULL;
    LIST_ADD(refusals->unasked, (struct refusal){message->thread, false, kept(refusals, kernel, WIRE_NAME_MAX),
                                                 kept(refusals, message->reason, sizeof message->reason), call});
}

void refusals_release(struct refusals *refusals)
{
    free(refusals->unasked.items);
    arena_release(&refusals->arena);
}
