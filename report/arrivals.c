#include "report/arrivals.h"
#include "report/words.h"

#include <stdlib.h>
#include <string.h>

// A merged finding's lists are its part's, so they grow into the arena.
#define APPEND(arena, list, item) \
    do { \
        __typeof__((list).items) longer = arena_allocate(arena, (list).count + 1, sizeof *longer); \
        for (size_t kept = 0; kept < (list).count; kept++) \
            longer[kept] = (list).items[kept]; \
        longer[(list).count++] = (item); \
        (list).items = longer; \
    } while (0)

static bool may_have_sent(const struct entry *sender, const struct entry *arrival)
{
    bool elsewhere = false;
    if (!sender->finding->sent.kernel || sender->finding->arrived)
        return false;
    LIST_EACH(from, sender->sightings)
        LIST_EACH(to, arrival->sightings)
            elsewhere |= from->process != to->process;
    return elsewhere;
}

// Ranks make their exchanges in one order. So the sender is the one that went into the same launch, or else the only
// one that did not go into a later launch. NULL when that leaves none, or several.
static struct entry *sender_of(struct report *merged, const struct entry *arrival)
{
    const struct finding *arrived = arrival->finding;
    struct entry *only = NULL;
    size_t count = 0;
    LIST_EACH(entry, merged->entries) {
        struct sending sent = entry->finding->sent;
        if (!may_have_sent(entry, arrival))
            continue;
        bool same_kernel = arrived->place.kernel && strcmp(sent.kernel, arrived->place.kernel) == 0;
        if (same_kernel && sent.ordinal == arrived->launch_ordinal)
            return entry;
        if (same_kernel && sent.ordinal > arrived->launch_ordinal)
            continue;
        only = entry;
        count++;
    }
    return count == 1 ? only : NULL;
}

static const char *where_words(struct report *merged, const struct entry *entry)
{
    const char *ranks = rank_words(&merged->arena, merged, entry);
    return ranks ? ranks : counted(&merged->arena, entry->sightings.count, "process", "processes");
}

static void absorb(struct report *merged, struct entry *sender, const struct entry *arrival)
{
    struct arena *arena = &merged->arena;
    struct finding *origin = (struct finding *)sender->finding;
    const struct finding *arrived = arrival->finding;
    struct detail born = {"born", arena_format(arena, "on %s", where_words(merged, sender))};
    struct step step = {arena_format(arena, "it arrived on %s", where_words(merged, arrival)),
                        {arrived->place.kernel, .source = lead_line(arrived), .names = arrived->place.names},
                        .value = arrived->gpu};
    struct link link = {arrived->kind, arrived->place, arrived->launched_by.source, arrival->id, arrival->nameless_id};
    size_t known = 0;
    while (known < origin->details.count && strcmp(origin->details.items[known].label, born.label) != 0)
        known++;
    if (known == origin->details.count)
        APPEND(arena, origin->details, born);
    origin->details.items[known] = born;
    APPEND(arena, origin->path, step);
    APPEND(arena, origin->links, link);
    origin->severity = MAX(origin->severity, arrived->severity);
    origin->read_by = origin->read_by.name ? origin->read_by : arrived->read_by;
}

void join_arrivals(struct report *merged)
{
    size_t kept = 0;
    LIST_EACH(entry, merged->entries) {
        struct entry *sender = entry->finding->arrived ? sender_of(merged, entry) : NULL;
        if (sender)
            absorb(merged, sender, entry);
        ((struct finding *)entry->finding)->absorbed = sender;
    }
    LIST_EACH(entry, merged->entries) {
        if (entry->finding->absorbed) {
            free(entry->sightings.items);
            continue;
        }
        merged->entries.items[kept++] = *entry;
        ((struct finding *)entry->finding)->number = (unsigned)kept;
    }
    merged->entries.count = kept;
}
