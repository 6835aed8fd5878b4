#include "engine/live/exchanges.h"
#include "interpose/job.h"
#include "scout/scan.h"

#include <stdlib.h>
#include <string.h>

// Of a communicator's description, and of the launches of a kernel that are tried until one finds the GPU idle.
enum { TABLE_BYTES = 256, LAUNCHES_TRIED = 2 };

static bool is_on_host(struct snapshot *snapshot, uint64_t address)
{
    struct allocation allocation;
    return may_be_address(address) && snapshot_probe(snapshot, address, &allocation) && allocation.host_visible;
}

static bool is_table_with_host_pointer(struct snapshot *snapshot, uint64_t table)
{
    struct allocation allocation;
    if (!may_be_address(table) || table % sizeof table || !snapshot_probe(snapshot, table, &allocation) ||
        allocation.host_visible)
        return false;
    uint64_t end = MIN(table + TABLE_BYTES, allocation.base + allocation.size);
    for (uint64_t at = table, word; at + sizeof word <= end; at += sizeof word) {
        const uint8_t *page = snapshot_before(snapshot, page_of(at));
        if (page && is_on_host(snapshot, *(const uint64_t *)memcpy(&word, page + at % PAGE_BYTES, sizeof word)))
            return true;
    }
    return false;
}

// A collective's kernel is handed its communicator: a table on the device that leads to memory which the host writes,
// at least to call it off. A kernel that can be replayed is better served by that, whatever it is handed.
static bool talks_to_other_ranks(struct session *session, const struct launch *launch, struct snapshot *snapshot)
{
    if (launch->obstacle || launch->ordinal > LAUNCHES_TRIED || !is_one_of_several(job_rank()) ||
        session_can_replay(session, launch, snapshot) || snapshot_begin(snapshot))
        return false;
    EACH_ARGUMENT(word, launch)
        if (is_table_with_host_pointer(snapshot, word))
            return true;
    return false;
}

bool exchanges_take(struct session *session, struct live_event *event, struct snapshot *snapshot, struct launch *launch,
                    enum watch *watch)
{
    if (talks_to_other_ranks(session, launch, snapshot))
        launch->obstacle = problem_texts[PROBLEM_EXCHANGE];
    if (!is_watched_from_afar(problem_of_reason(launch->obstacle)))
        return false;
    if (snapshot_begin(snapshot))
        return true;
    char *scan = scan_write();
    *watch = live_watch_from_afar(event, scan);
    free(scan);
    return true;
}

bool exchanges_lost_sight(const struct launch *launch, struct snapshot *snapshot)
{
    const struct screening *screening = &launch->screening;
    bool lost = false;
    for (const struct scan_hit *hit = screening->sightings; hit < screening->sightings + screening->sighting_count;
         hit++) {
        struct value pattern = scan_patterns[hit->pattern];
        if (scan_class(hit->pattern) != SCAN_NAN)
            continue;
        lost = true;
        for (unsigned offset = 0; offset < SCAN_VECTOR && !snapshot_begin(snapshot); offset += type_size(pattern.type))
            if (snapshot_holds(snapshot, hit->place + offset, type_size(pattern.type), pattern.bits))
                return false;
    }
    return lost;
}
