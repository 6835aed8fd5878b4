#include "engine/scheduler.h"
#include "check/catch.h"

#include <stdlib.h>

struct following {
    uint64_t spent, charged_in; // on launches that were handed its values, and the latest of those
    uint64_t shown, shown_in;   // the same for all launches since it was found
    unsigned times_ended;       // the chain's, when this account was opened
    unsigned charges;           // launches that were handed its values, the one that made them included
    unsigned whole_follows;     // later launches that were replayed in full, and passed its values on
};

static uint64_t work_of(const struct scheduler *scheduler)
{
    const struct effort *effort = &scheduler->effort;
    return effort->instructions + effort->steps * OBSERVED_STEP + effort->sites * PLANNED_SITE +
           effort->pages * WRITTEN_PAGE + scheduler->examined * EXAMINED_LAUNCH;
}

static struct following following_of(const struct scheduler *scheduler, const struct holding *holding)
{
    const struct following *known = table_get(&scheduler->accounts, (uintptr_t)chain_of(holding->trail));
    // Values that are made again, after earlier ones came to an end, are followed afresh.
    unsigned times_ended = known ? chain_of(holding->trail)->times_ended : 0;
    return known && known->times_ended == times_ended ? *known : (struct following){.times_ended = times_ended};
}

static bool is_flood(const struct scheduler *scheduler, const struct holding *holding)
{
    struct following following = following_of(scheduler, holding);
    return is_recognisable(holding->trail, holding->type) && following.spent >= FLOOD_AFTER &&
           following.charges > FOLLOWS_BEFORE_FLOOD;
}

// A flood is traced even after it has reached the host, or it would be found anew.
bool scheduler_wants_launches_for(const struct scheduler *scheduler, const struct holding *holding)
{
    const struct chain *chain = chain_of(holding->trail);
    struct following following = following_of(scheduler, holding);
    return chain && following.shown < SHOWN_LAUNCHES &&
           (chain->went_on ? chain->failed_rounds || chain->latest_event > chain->caught_in ||
                                 scheduler->latest_event - chain->caught_in < EVENTS_AFTER_CATCH
                           : !chain->discarded &&
                                 (is_flood(scheduler, holding) ||
                                  (is_open(holding->trail) &&
                                   (following.spent < FOLLOWING_ENDS || following.charges <= FOLLOWS_BEFORE_FLOOD))));
}

enum economy scheduler_economy(const struct scheduler *scheduler, const struct launch *launch, bool frugal)
{
    bool asked = scheduler->all_launches || scheduler->all_blocks;
    LIST_EACH(holding, scheduler->map->holdings)
        if (!asked && is_flood(scheduler, holding) && launch_is_handed(launch, holding))
            return ECONOMY_FLOOD;
    if (frugal)
        return ECONOMY_OVERHEAD;
    return !asked && work_of(scheduler) > OPENING_ALLOWANCE + scheduler->earned + scheduler->stood_in
               ? ECONOMY_ALLOWANCE
               : ECONOMY_NONE;
}

uint64_t scheduler_count(struct scheduler *scheduler, struct known_code *code, const struct launch *like,
                         uint64_t count)
{
    uint64_t threads = MIN(launch_block_count(like), UINT32_MAX) * launch_block_threads(like);
    scheduler->earned += count * MIN(EARNED_BY_LAUNCH + threads / THREADS_TO_EARN_ONE, MOST_EARNED);
    if (like->obstacle)
        return 0;
    void **launches = table_at(&code->shapes, hash_pair(hash_bytes(like->grid, sizeof like->grid),
                                                        hash_bytes(like->block, sizeof like->block)));
    *launches = (void *)((uintptr_t)*launches + count);
    return (uintptr_t)*launches;
}

// The first launches, then each whose number is a power of two.
static uint64_t next_chosen(uint64_t launches)
{
    return launches < FIRST_LAUNCHES ? launches + 1 : UINT64_C(2) << (63 - __builtin_clzll(launches));
}

// `number` counts the launches of this shape.
static bool is_chosen(struct known_code *code, const struct launch *launch, uint64_t number)
{
    enum economy economy = launch->screening.economy;
    bool waits = economy == ECONOMY_OVERHEAD && is_watched_on_gpu(launch) && number < FRUGAL_FIRST;
    // Updates that round away only show over many launches.
    if (economy && (economy != ECONOMY_ALLOWANCE || !code->subject.loses_updates))
        return !waits && (!code->fresh_starts++ || (number >= SPARSE_FROM && next_chosen(number - 1) == number));
    if (next_chosen(number - 1) == number && (number > FIRST_LAUNCHES || code->fresh_starts++ < FRESH_STARTS))
        return true;
    return next_chosen(launch->ordinal - 1) == launch->ordinal && code->fresh_starts >= FRESH_STARTS;
}

static enum pace pace_of(const struct launch_plan *plan, const struct subject *subject, const struct launch *launch)
{
    if (in_flood(launch))
        return PACE_FLOOD;
    if (!plan->suspected && !plan->fresh && (launch->ordinal > 2 || launch->screening.economy))
        return PACE_ROUTINE;
    bool is_doubted = subject->doubted_in || plan->all_blocks;
    if (plan->handed && !plan->handed_numbers && !is_doubted && launch->screening.economy)
        return PACE_TRACING;
    return !plan->suspected && launch->ordinal > 2 && subject->examined_in ? PACE_FAMILIAR : PACE_FULL;
}

bool scheduler_stands_in(const struct scheduler *scheduler, const struct known_code *code, const struct launch *launch)
{
    return code->block_cost && !launch->obstacle &&
           launch_block_count(launch) <= WHOLE_IF_SCREENED / code->block_cost &&
           code->stand_in_work <= DEAREST_STAND_IN && scheduler->stood_in < STAND_IN_ALLOWANCE &&
           launch->screening.economy != ECONOMY_OVERHEAD;
}

struct launch_plan scheduler_plan(struct scheduler *scheduler, struct known_code *code, const struct launch *launch,
                                  bool replayable)
{
    const struct subject *subject = &code->subject;
    scheduler->latest_event = launch->event;
    struct launch_plan plan = {scheduler_count(scheduler, code, launch, 1), UINT64_MAX, work_of(scheduler),
                               .all_blocks = scheduler->all_blocks,
                               .suspected = launch->screening.count || subject->doubted_in || scheduler->all_blocks};
    bool may_discard = false; // even a flood has to be seen to end here again, or it would stay a warning
    LIST_EACH(holding, scheduler->map->holdings) {
        if (!scheduler_wants_launches_for(scheduler, holding) || !launch_is_handed(launch, holding))
            continue;
        plan.handed = true;
        plan.handed_numbers |= !is_recognisable(holding->trail, holding->type);
        may_discard |= code->discarded == chain_of(holding->trail);
        plan.fresh |= !is_flood(scheduler, holding) && following_of(scheduler, holding).whole_follows < WHOLE_FOLLOWS;
    }
    // Whether a flood was meant is only seen in the kernel that tests for it.
    plan.may_catch = plan.handed && replayable && in_flood(launch) && !subject->answer.known &&
                     code->catch_tries < CATCH_TRIES && may_test_values(code->kernel);
    code->catch_tries += plan.may_catch;
    plan.pace = plan.may_catch ? PACE_TRACING : pace_of(&plan, subject, launch);
    if (replayable) {
        bool chosen = is_chosen(code, launch, plan.number), always = scheduler->all_launches || subject->doubted_in;
        plan.replays = launch->screening.count || plan.may_catch || may_discard ||
                       (in_flood(launch) ? chosen && !is_watched_on_gpu(launch) : chosen || always || plan.handed);
        plan.stands_in = !plan.replays && !is_screened(launch) && scheduler_stands_in(scheduler, code, launch);
        plan.replays |= plan.stands_in;
        plan.skippable = scheduler->all_launches ? 0 : next_chosen(plan.number) - plan.number - 1;
    }
    // A kernel that cannot be replayed gets its scan with the first launch that finds the GPU idle.
    if (!launch->obstacle && !launch->screening.lack && !launch->screening.done && plan.number < FIRST_LAUNCHES)
        plan.skippable = 0;
    return plan;
}

void scheduler_charge(struct scheduler *scheduler, struct known_code *code, const struct launch_plan *plan,
                      const struct trial *trial)
{
    const struct launch *launch = trial->launch;
    uint64_t work = work_of(scheduler) - plan->work_before;
    if (plan->stands_in)
        scheduler->stood_in += code->stand_in_work = work;
    if (plan->replays)
        code->block_cost =
            trial->all.count && !trial->all.replay.ending ? trial->all.replay.cost / trial->all.count + 1 : 0;
    LIST_EACH(holding, scheduler->map->holdings) {
        struct chain *chain = chain_of(holding->trail);
        if (!chain)
            continue;
        struct following current = following_of(scheduler, holding);
        void **slot = table_at(&scheduler->accounts, (uintptr_t)chain);
        struct following *following = *slot = *slot ? *slot : allocate(1, sizeof *following);
        *following = current;
        following->times_ended = chain->times_ended;
        if (following->shown_in != launch->event)
            following->shown += is_flood(scheduler, holding) ? FLOOD_WEIGHT : 1;
        following->shown_in = launch->event;
        if (work && following->charged_in != launch->event && launch_is_handed(launch, holding)) {
            following->charged_in = launch->event;
            following->charges++;
            code->discarded =
                chain->discarded && chain->passed_in != launch->event && plan->handed ? chain : code->discarded;
            following->spent += MAX(work, LEAST_CHARGE);
            following->whole_follows += trial->whole && trial->all.replay.cost > COSTLY_TO_FOLLOW;
        }
        if (is_open(holding->trail) && !is_recognisable(holding->trail, holding->type) &&
            !scheduler_wants_launches_for(scheduler, holding))
            chain->lost = "following them had taken too long";
    }
}

void scheduler_release(struct scheduler *scheduler)
{
    TABLE_EACH(entry, scheduler->accounts)
        free(entry->value);
    table_release(&scheduler->accounts);
}
