// The grid: blocks in fixed groups that run on several cores and commit in order, or in one sequence.
#include "base/cores.h"
#include "replay/machine/script.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    GROUPS = 64,
    MAX_GROUP_THREADS = 1 << 18, // bounds a group's deferred atomics
    MIN_GROUP_THREADS = 1 << 10,
    MAX_WORKERS = 16,
    LEAD = 3,                      // groups for each core that may be started but not committed
    MAX_RESIDENT_BLOCKS = 4224,    // as many as an H100 holds
    MAX_RESIDENT_SHARED = 1 << 26, // and more than it has, in all
    PATIENCE = 4,                  // fruitless turns before another block is started
    MAX_IDLE_TURNS = 1 << 16
};

struct grid {
    const struct plan *plan;
    struct replay *replay;
    uint64_t group_size, group_count;
    pthread_mutex_t lock;
    pthread_cond_t turn_changed;
    uint64_t next_group, turn;
    struct worker *workers; // a ring, by group
    uint64_t worker_count;
    bool committing, over, needs_sequence;
};

// Its first block.
static uint64_t cluster_at(const struct plan *plan, uint64_t position)
{
    const uint64_t *blocks = plan->clusters ? plan->clusters : plan->request->blocks;
    if (plan->request->schedule == SCHEDULE_BACKWARD)
        position = plan->cluster_count - 1 - position;
    return blocks ? blocks[position] : position;
}

// Clusters run to their end one after another, except that one which waits lets the others have a turn.
static void run_blocks(struct worker *worker, uint64_t next, uint64_t end)
{
    LIST(struct cluster *) resident = {0};
    const struct plan *plan = worker->plan;
    uint64_t room = MIN(MAX_RESIDENT_BLOCKS, MAX_RESIDENT_SHARED / (plan->shared_size + 1)) / plan->cluster_blocks;
    for (uint64_t idle = 0, turn = 0; (next < end || resident.count) && worker->part.ending == ENDING_FINISHED;) {
        if (next < end && (!resident.count || (idle >= PATIENCE && resident.count < room))) {
            turn = resident.count;
            LIST_ADD(resident, cluster_start(worker, cluster_at(plan, next++)));
        }
        turn %= resident.count;
        struct cluster *cluster = resident.items[turn];
        uint64_t progress = worker->progress;
        if (cluster_run(cluster)) {
            cluster_finish(cluster);
            resident.items[turn] = resident.items[--resident.count];
            idle = 0;
        } else if (worker->progress != progress) {
            idle = 0;
        } else if (turn++, ++idle > MAX_IDLE_TURNS) {
            const struct live_memory *live = worker->plan->in_sequence ? worker->plan->request->live : NULL;
            if (!live || !live->wait(&worker->part.written))
                block_stop(cluster->blocks[0], 0, ENDING_STUCK,
                           "the kernel waits for the host, another kernel or a block that was not replayed");
            idle = 0;
        }
    }
    LIST_EACH(cluster, resident)
        cluster_finish(*cluster);
    free(resident.items);
}

static void commit(struct worker *worker, struct replay *replay)
{
    struct replay *part = &worker->part;
    memory_merge(&replay->written, &part->written);
    if (worker->plan->in_sequence) {
        replay->sums = part->sums;
        part->sums = (struct table){0};
    }
    commit_atomics(worker, replay);
    replay->lacks_input |= !reads_commit(worker, replay);
    LIST_EACH(occurrence, part->occurrences)
        replay_note_events(replay, occurrence);
    LIST_EACH(flagged, part->flagged)
        LIST_ADD(replay->flagged, *flagged);
    LIST_EACH(print, part->prints)
        LIST_ADD(replay->prints, *print);
    part->prints.count = 0;
    replay->cost += part->cost;
    replay->decisions += part->decisions;
    replay->depends_on_order |= part->depends_on_order;
    replay->used_atomics |= part->used_atomics;
    replay->reduced_by_atomics |= part->reduced_by_atomics;
    replay->ending = part->ending;
    replay->stopped_at = part->stopped_at;
    memcpy(replay->problem, part->problem, sizeof replay->problem);
    if (!replay->ending && replay->cost > worker->budget)
        replay->ending = ENDING_BUDGET;
    if (replay->ending == ENDING_BUDGET)
        snprintf(replay->problem, sizeof replay->problem, "the replay ran past its budget of %llu instructions",
                 (unsigned long long)worker->budget);
}

static void start_replay(struct replay *replay, const struct kernel *kernel)
{
    *replay =
        (struct replay){.events = allocate(kernel->code.count, sizeof *replay->events), .stopped_at.site = NO_SITE};
}

static void run_group(const struct grid *grid, struct worker *worker, uint64_t group)
{
    worker->plan = grid->plan;
    worker->budget = grid->plan->request->budget;
    start_replay(&worker->part, grid->plan->kernel);
    memset(worker->translations, 0, sizeof worker->translations);
    worker->deferred.count = 0;
    worker->latest_deferred_page = 1;
    worker->clock = worker->products_cost = 0;
    worker->has_drawn = false;
    uint64_t first = group * grid->group_size, end = MIN(first + grid->group_size, grid->plan->cluster_count);
    worker->script = script_create(grid->plan, end - first);
    run_blocks(worker, first, end);
    script_free(worker->script);
    table_release(&worker->deferred_pages);
}

// Called with the lock held, which it gives up while it works.
static void commit_finished_groups(struct grid *grid)
{
    for (struct worker *worker;
         !grid->committing && (worker = &grid->workers[grid->turn % grid->worker_count])->finished;) {
        bool wanted = !grid->over;
        grid->committing = true;
        pthread_mutex_unlock(&grid->lock);
        if (wanted)
            commit(worker, grid->replay);
        replay_release(&worker->part);
        reads_release(&worker->reads);
        pthread_mutex_lock(&grid->lock);
        grid->needs_sequence |= wanted && worker->needs_sequence;
        grid->over = grid->replay->ending != ENDING_FINISHED;
        grid->committing = worker->finished = false;
        grid->turn++;
        pthread_cond_broadcast(&grid->turn_changed);
    }
}

static void *work(void *argument)
{
    struct grid *grid = argument;
    struct block *spare = NULL;
    pthread_mutex_lock(&grid->lock);
    while (!grid->over && grid->next_group < grid->group_count) {
        if (grid->next_group == grid->turn + grid->worker_count) {
            pthread_cond_wait(&grid->turn_changed, &grid->lock);
            continue;
        }
        uint64_t group = grid->next_group++;
        struct worker *worker = &grid->workers[group % grid->worker_count];
        pthread_mutex_unlock(&grid->lock);
        worker->spare = spare;
        run_group(grid, worker, group);
        spare = worker->spare;
        pthread_mutex_lock(&grid->lock);
        worker->finished = true;
        commit_finished_groups(grid);
    }
    pthread_mutex_unlock(&grid->lock);
    block_free(spare);
    return NULL;
}

// False when the blocks turned out to need one sequence.
static bool run_grid(const struct plan *plan, struct replay *replay)
{
    const struct replay_request *request = plan->request;
    struct grid grid = {plan, replay, .lock = PTHREAD_MUTEX_INITIALIZER, .turn_changed = PTHREAD_COND_INITIALIZER};
    uint32_t threads = plan->stride * plan->cluster_blocks;
    grid.group_size =
        MAX(MIN(plan->cluster_count / GROUPS, MAX_GROUP_THREADS / threads), MAX(MIN_GROUP_THREADS / threads, 1));
    grid.group_size = plan->in_sequence ? MAX(plan->cluster_count, 1) : grid.group_size;
    grid.group_count = (plan->cluster_count + grid.group_size - 1) / grid.group_size;
    uint64_t wanted = MIN(request->threads ? request->threads : core_count(), MIN(grid.group_count, MAX_WORKERS));
    grid.worker_count = wanted > 1 ? wanted * LEAD : 1;
    grid.workers = allocate_aligned(grid.worker_count * sizeof *grid.workers);
    pthread_t helpers[MAX_WORKERS];
    unsigned started = 0;
    while (started + 1 < wanted && !pthread_create(&helpers[started], NULL, work, &grid))
        started++;
    work(&grid);
    while (started)
        pthread_join(helpers[--started], NULL);
    for (size_t i = 0; i < grid.worker_count; i++)
        free(grid.workers[i].deferred.items);
    free(grid.workers);
    return !grid.needs_sequence;
}

void replay_run(const struct replay_request *request, struct replay *replay)
{
    struct plan plan;
    start_replay(replay, request->kernel);
    uint64_t steps_left = request->observer ? request->observer->steps_left : 0;
    const char *problem = plan_make(&plan, request);
    if (problem) {
        replay->ending = ENDING_UNSUPPORTED;
        snprintf(replay->problem, sizeof replay->problem, "%s", problem);
    } else if (!run_grid(&plan, replay)) {
        replay_release(replay);
        start_replay(replay, request->kernel);
        plan.in_sequence = true;
        run_grid(&plan, replay);
    }
    plan_release(&plan);
    replay->left_tiles = replay->ending == ENDING_ENOUGH;
    replay->ending = replay->left_tiles ? ENDING_FINISHED : replay->ending;
    struct effort *effort = request->effort;
    if (effort) {
        effort->instructions += replay->cost;
        effort->steps += request->observer ? steps_left - request->observer->steps_left : 0;
        effort->sites += request->kernel->code.count;
        effort->pages += replay->written.pages.entries.count;
    }
}

void replay_release(struct replay *replay)
{
    memory_release(&replay->written);
    TABLE_EACH(entry, replay->read)
        free(entry->value);
    table_release(&replay->read);
    TABLE_EACH(entry, replay->sums)
        free(entry->value);
    table_release(&replay->sums);
    LIST_EACH(print, replay->prints)
        free(print->text);
    free(replay->prints.items);
    free(replay->occurrences.items);
    free(replay->flagged.items);
    free(replay->events);
    *replay = (struct replay){0};
}
