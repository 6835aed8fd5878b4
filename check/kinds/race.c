// race: unsynchronised accesses that can change an output.
#include "check/kinds/differences.h"

static struct changes under_schedule(struct trial *trial, const struct scope *scope, enum schedule schedule)
{
    struct replay replay;
    struct replay_request request = trial_request(trial, scope);
    request.schedule = schedule;
    request.budget *= WARP_SIZE;
    replay_run(&request, &replay);
    if (replay.ending)
        trial_limit(trial, "a replay in another order did not finish, so a race may not be harmless");
    struct changes changes = replay.ending ? (struct changes){0} : changes_between(trial, scope, &replay);
    replay_release(&replay);
    return changes;
}

// Keeps the words that only a race can have moved, and returns the conflicts behind the first that matters.
static tag keep_raced(struct changes *changes, const struct taint *taint)
{
    size_t count = 0;
    tag first = 0;
    LIST_EACH(change, changes->words) {
        tag doubts = taint_at(taint, change->address);
        if (!(doubts >> FIRST_RACE_DOUBT) || doubts & (DOUBT_ORDER | DOUBT_SUM))
            continue;
        change->slight = !has_changed(change->gpu.type, change->gpu.bits, change->reference.bits);
        first = first || change->slight ? first : doubts >> FIRST_RACE_DOUBT;
        changes->words.items[count++] = *change;
    }
    changes->words.count = count;
    changes->printed = false;
    return first;
}

static const char *verb_of(const struct trial *trial, struct writer access)
{
    return instruction_at(trial, access.site)->op == OP_LOAD ? "reads" : "writes";
}

static void describe(struct trial *trial, struct finding *finding, const struct conflict *conflict)
{
    struct writer first = conflict->first, second = conflict->second;
    bool across_blocks = conflict->space == SPACE_GLOBAL && launch_block_count(trial->launch) > 1;
    bool one_warp = first.thread / WARP_SIZE == second.thread / WARP_SIZE;
    finding->message =
        lasting(trial, "one thread %s %s memory that another %s, and nothing orders them", verb_of(trial, second),
                conflict->space == SPACE_SHARED ? "shared" : "global", verb_of(trial, first));
    finding->fault = FAULT_UNDEFINED_BEHAVIOUR;
    finding->reference_remark = "with the threads in another order";
    add_detail(trial, finding, "first", "%s %s it at %s", show_thread(trial, first), verb_of(trial, first),
               show_site(trial, first.site));
    add_detail(trial, finding, "second", "%s %s it at %s", show_thread(trial, second), verb_of(trial, second),
               show_site(trial, second.site));
    finding->fix = !across_blocks && first.block != second.block ? "put the cluster's sync() between the two accesses"
                   : across_blocks
                       ? "update it with an atomic such as atomicAdd(), or write to memory that no other thread touches"
                   : one_warp
                       ? "put __syncwarp() or __syncthreads() between the two accesses, or update it with an atomic"
                       : "put __syncthreads() between the two accesses, or update it with an atomic";
}

void check_race(struct trial *trial, const struct scope *scope, const struct conflicts *conflicts,
                const struct taint *taint, const struct comparison *comparison)
{
    struct changes changes = {0};
    tag guilty = 0;
    bool affordable = scope->replay.cost <= trial->budgets.other_schedules;
    if (!affordable)
        trial_limit(trial, "the launch is too large to replay in another order, so a race may not be harmless");
    for (unsigned schedule = SCHEDULE_FORWARD; schedule <= SCHEDULE_BACKWARD && !guilty && affordable; schedule++) {
        changes_release(&changes);
        changes = under_schedule(trial, scope, schedule);
        guilty = keep_raced(&changes, taint);
    }
    if (!guilty) {
        changes_release(&changes);
        changes = mismatches_of(trial, comparison);
        guilty = keep_raced(&changes, taint);
    }
    const struct conflict *conflict = &conflicts->items[guilty ? __builtin_ctz(guilty) : 0];
    struct finding *finding = blame(trial, (struct cause){.kind = &race, .where = conflict->second}, &changes);
    if (finding)
        describe(trial, finding, conflict);
    changes_release(&changes);
}

const struct kind race = {
    .name = "race",
    .summary = "Unsynchronised accesses can change an output",
    .role = ROLE_CAUSE,
};
