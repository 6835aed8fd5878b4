// stream-race: two launches or copies touch the same bytes, one writes, and no call of the program orders them.
#include "blame/stale/stale.h"
#include "check/kinds.h"

#include <inttypes.h>
#include <string.h>

static const char *show_stream(struct trial *trial, uint32_t number)
{
    return number ? arena_format(&trial->arena, "stream %u", number) : "the default stream";
}

static struct finding *report(struct trial *trial, const struct hazard *hazard, struct writer where,
                              const struct changes *changes)
{
    const char *own = hazard->kind == HAZARD_EARLY_READ ? "reads" : "writes",
               *other = hazard->kind == HAZARD_EARLY_WRITE ? "reads" : "writes";
    struct trail *trail = (struct trail *)trail_on_host(trial->archive, NULL, hazard->call, 0, (struct value){0},
                                                        "%s %s it", show_stream(trial, hazard->other_stream), other);
    trail->step.place.kernel = hazard->kernel;
    struct cause cause = {&stream_race, where,
                          trail_at(trial, trail, where.site, (struct value){0}, "%s %s it, without waiting",
                                   show_stream(trial, hazard->stream), own),
                          .capped = false};
    struct finding *finding = blame(trial, cause, changes);
    if (!finding)
        return NULL;
    finding->message = lasting(trial, "the %s %s memory that %s %s on another stream, and nothing orders them",
                               trial->kernel ? "kernel" : "call", own, show_other(trial, hazard), other);
    finding->fault = FAULT_PROGRAM;
    finding->gpu_remark = changes_first(changes) ? "in the order of the calls" : NULL;
    finding->reference_remark = changes_first(changes) ? "with other bytes there, as when it runs first" : NULL;
    add_detail(trial, finding, "bytes", "%" PRIu64 " from 0x%" PRIx64 "%s", hazard->runs[0].end - hazard->runs[0].start,
               hazard->runs[0].start, hazard->run_count > 1 ? ", and more" : "");
    finding->fix =
        lasting(trial, "record an event on %s after its work, and have %s wait for it with cudaStreamWaitEvent()",
                show_stream(trial, hazard->other_stream), show_stream(trial, hazard->stream));
    return finding;
}

// The first store that changes one of the bytes. One that leaves them as they are can come in any order.
static struct writer changing_store(struct trial *trial, const struct hazard *hazard)
{
    for (const struct byte_run *run = hazard->runs; run < hazard->runs + hazard->run_count; run++) {
        for (uint64_t at = run->start, now; at < run->end && read_replayed(trial, &trial->all.replay, at, 1, &now);
             at++) {
            const uint8_t *before = snapshot_before(trial->snapshot, page_of(at));
            if (!before || before[offset_in_page(at)] == now)
                continue;
            struct table pages = {0};
            struct replay attributed;
            *table_at(&pages, page_of(at)) = &pages;
            trial_attribute(trial, &trial->all, &pages, &attributed);
            struct writer writer = writer_at(&attributed, at);
            replay_release(&attributed);
            table_release(&pages);
            snapshot_keep_range(trial->snapshot, at, 1);
            return writer;
        }
    }
    return (struct writer){.site = NO_SITE};
}

// One finding for a launch is enough: the same event cures the rest.
static void search(struct trial *trial)
{
    uint64_t finds = trial->finds;
    LIST_EACH(hazard, trial->hazards) {
        struct lane_step access = {.where.site = NO_SITE};
        struct changes changes = {0};
        if (hazard->kind == HAZARD_EARLY_READ && trial->finds == finds)
            changes = changes_with_hazard(trial, hazard, true, &access);
        if ((hazard->kind == HAZARD_EARLY_WRITE || hazard->kind == HAZARD_TWO_WRITES) && trial->finds == finds) {
            access.where = changing_store(trial, hazard);
            changes.harmful = access.where.site != NO_SITE;
        }
        if (changes_matter(&changes))
            report(trial, hazard, access.where, &changes);
        changes_release(&changes);
    }
}

static void report_refill(struct trial *trial)
{
    struct cause cause = {&stream_race, {.site = NO_SITE}, .capped = false};
    struct finding *finding = blame(trial, cause, &(struct changes){.harmful = true});
    if (!finding)
        return;
    finding->message = "the host has changed a pinned buffer that an earlier upload may not have read yet";
    finding->fix =
        "record an event after each upload, and wait for it with cudaEventSynchronize() before refilling the buffer";
    judge_certain(finding);
}

// What a copy or a fill stores is not known, so two writes alone may well be the same.
static void search_transfer(struct trial *trial, const struct transfer *transfer)
{
    LIST_EACH(hazard, trial->hazards) {
        bool races = hazard->kind == HAZARD_EARLY_READ || hazard->kind == HAZARD_EARLY_WRITE ||
                     (hazard->kind == HAZARD_TWO_WRITES && hazard->kernel);
        if (hazard->kind == HAZARD_REFILLED)
            report_refill(trial);
        if (!races || !hazard->run_count || trial->finds)
            continue;
        struct finding *finding =
            report(trial, hazard, (struct writer){.site = NO_SITE}, &(struct changes){.harmful = true});
        if (finding && transfer->kind == TRANSFER_DOWNLOAD)
            judge_certain(finding);
    }
}

const struct kind stream_race = {
    .name = "stream-race",
    .summary = "Work on two streams touches the same bytes in no fixed order",
    .role = ROLE_CAUSE,
    .search = search,
    .search_transfer = search_transfer,
};
