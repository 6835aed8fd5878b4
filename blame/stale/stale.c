#include "blame/stale/stale.h"

#include <string.h>

static bool are_alike(const struct hazard *a, const struct hazard *b)
{
    return a->kind == b->kind && a->array.start == b->array.start && a->kernel == b->kernel &&
           a->call.name == b->call.name && a->call.source.line == b->call.source.line;
}

void hazards_add(struct trial *trial, struct hazard hazard, struct byte_run run)
{
    struct hazard *known = NULL;
    LIST_EACH(each, trial->hazards)
        known = are_alike(each, &hazard) ? each : known;
    if (!known && trial->hazards.count == HAZARDS_MAX) {
        trial_limit(trial, "more arrays were suspect of stale data than were tried");
        return;
    }
    if (!known)
        LIST_ADD(trial->hazards, hazard);
    known = known ? known : &trial->hazards.items[trial->hazards.count - 1];
    struct byte_run *last = known->run_count ? &known->runs[known->run_count - 1] : NULL;
    if (last && last->end >= run.start)
        last->end = MAX(last->end, run.end);
    else if (known->run_count < HAZARD_RUNS)
        known->runs[known->run_count++] = run;
    else if (!known->is_cut)
        known->is_cut = trial_limit(trial, "only some of the stale bytes that it reads were tried").because;
}

bool hazard_covers(const struct hazard *hazard, uint64_t address, unsigned size)
{
    for (size_t i = 0; i < hazard->run_count; i++)
        if (address < hazard->runs[i].end && address + size > hazard->runs[i].start)
            return true;
    return false;
}

const char *show_other(struct trial *trial, const struct hazard *hazard)
{
    struct source_line source = hazard->call.names.origin.file ? hazard->call.names.origin : hazard->call.source;
    const char *name = hazard->call.names.op ? hazard->call.names.op
                       : hazard->kernel      ? "the launch"
                       : hazard->call.name   ? hazard->call.name
                                             : "a call";
    return source.file ? arena_format(&trial->arena, "%s at %s:%u", name, basename(source.file), source.line) : name;
}

static void take_recorded(struct trial *trial)
{
    for (size_t i = 0; i < trial->launch->hazard_count; i++) {
        struct hazard hazard = trial->launch->hazards[i];
        hazard.call = archive_call(trial->archive, hazard.call);
        hazard.kernel = archive_text(trial->archive, hazard.kernel);
        LIST_ADD(trial->hazards, hazard);
    }
}

void hazards_find(struct trial *trial)
{
    trial->footprint = footprint_of_replay(&trial->all.replay);
    take_recorded(trial);
    if (!trial->launch->order)
        return;
    arrays_find_hazards(trial);
    streams_find_hazards(trial);
}

void hazards_take_launch(struct memory_map *map, struct trial *trial, bool replayed)
{
    if (!trial->launch->order)
        return;
    arrays_take_launch(map, trial, replayed);
    streams_take(map, trial, replayed);
}

void hazards_meet_transfer(struct memory_map *map, struct trial *trial, const struct transfer *transfer)
{
    take_recorded(trial);
    if (!transfer->order)
        return;
    trial->footprint = footprint_of_transfer(transfer);
    streams_find_hazards(trial);
    if (transfer->kind == TRANSFER_ALLOCATE ? !transfer->is_of_pool : transfer->kind == TRANSFER_FREE)
        streams_forget(map, transfer->destination, transfer->destination + transfer->size);
    streams_take(map, trial, true);
    arrays_take_transfer(map, trial->archive, transfer, &trial->footprint);
}
