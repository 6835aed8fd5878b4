// A value's trail, as the few steps that a finding shows.
#include "blame/judge.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// A long path keeps this many steps at each end.
enum { PATH_ENDS = 6, MODULES_NAMED = 4 };

void finding_add_event(struct finding *finding, uint64_t event)
{
    size_t at = finding->events.count;
    while (at && finding->events.items[at - 1] > event)
        at--;
    if (!event || (at && finding->events.items[at - 1] == event))
        return;
    LIST_ADD(finding->events, event);
    memmove(&finding->events.items[at + 1], &finding->events.items[at],
            (finding->events.count - 1 - at) * sizeof event);
    finding->events.items[at] = event;
}

const char *module_words(struct arena *arena, const char *module)
{
    return module && isdigit((unsigned char)*module) ? arena_format(arena, "layer %s", module) : module;
}

// "a, b and c", or "a, b, 9 more and z". Module names are in the archive, so equal ones are one pointer.
static const char *modules_of(struct arena *arena, const struct step *steps, size_t count)
{
    struct table seen = {0};
    const char *words = NULL, *last = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *module = steps[i].place.names.module;
        if (!module || table_get(&seen, (uintptr_t)module))
            continue;
        *table_at(&seen, (uintptr_t)module) = &seen;
        if (last && seen.entries.count <= MODULES_NAMED)
            words = words ? arena_format(arena, "%s, %s", words, last) : last;
        last = module_words(arena, module);
    }
    if (seen.entries.count > MODULES_NAMED)
        words = arena_format(arena, "%s, %zu more", words, seen.entries.count - MODULES_NAMED);
    table_release(&seen);
    return words ? arena_format(arena, "%s and %s", words, last) : last;
}

static struct step summary_of(struct archive *archive, const struct step *steps, size_t count)
{
    struct arena arena = {0};
    const char *modules = modules_of(&arena, steps, count),
               *text = arena_format(&arena, "%zu launches or copies", count);
    text = archive_text(archive, arena_format(&arena, "spread through %s", modules ? modules : text));
    arena_release(&arena);
    return (struct step){text, .value = steps[count - 1].value};
}

void finding_set_path(struct finding *finding, struct archive *archive, const struct trail *trail)
{
    size_t count = 0, kept = 0, at;
    for (const struct trail *each = trail; each; each = each->previous) {
        finding_add_event(finding, each->event);
        count += each->step.text != NULL;
    }
    struct step *steps = allocate(count, sizeof *steps);
    for (at = count; trail; trail = trail->previous)
        if (trail->step.text)
            steps[--at] = trail->step;
    for (size_t end; at < count; at = end) {
        for (end = at + 1; steps[at].passes && end < count && steps[end].passes;)
            end++;
        // Steps that only passed the value on become one. The last of all says where it ended.
        size_t summed = end - at - (end == count);
        if (summed > 1 || (summed && steps[at].passes && steps[at].place.names.module)) {
            struct step summary = summary_of(archive, &steps[at], summed);
            steps[kept++] = summary;
            at += summed;
        }
        for (; at < end; at++) {
            bool ends = steps[at].passes && steps[at].place.kernel && at + 1 == count && summed;
            steps[kept] = steps[at];
            steps[kept++].text = ends ? "reached the result" : steps[at].text;
        }
    }
    finding->path.count = 0;
    for (size_t i = 0; i < kept; i++)
        if (i < PATH_ENDS || kept - i <= PATH_ENDS)
            LIST_ADD(finding->path, steps[i]);
        else if (i == PATH_ENDS)
            LIST_ADD(finding->path, (struct step){.text = "more steps, left out here"});
    free(steps);
}
