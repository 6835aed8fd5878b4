// The executor's state: what the files of replay/ share.
#pragma once
#include "replay/shadow/observer.h"

#include <string.h>

enum { BARRIER_COUNT_LIMIT = 16, TRANSLATIONS = 256, SHARED_PADDING = 256, POLL_SLOTS = 8 };

struct block;
struct tile;
// Runs an instruction for the block's active lanes.
typedef void handler(struct block *block, const struct instruction *instruction);

// A value that never falls as the thread's position grows: FIRST + PER_X * x + PER_Y * y, modulo 2^32. Most indices
// and addresses are of this kind. RISE, which is below 2^31, is what the last thread has more than the first.
typedef uint32_t ramp __attribute__((vector_size(16)));
enum { RAMP_FIRST, RAMP_PER_X, RAMP_PER_Y, RAMP_RISE };
// A predicate that has the value INSIDE from lane FROM up to lane END, and the other value elsewhere.
enum { INTERVAL_FROM, INTERVAL_END, INTERVAL_INSIDE };

// The ways in which a cell holds its value. Several can be valid at once, and a uniform cell is a ramp too.
enum form { FORM_LANES = 1, FORM_RAMP = 2, FORM_UNIFORM = 4, FORM_INTERVAL = 8 };

// What every worker of one replay reads.
struct plan {
    const struct replay_request *request;
    const struct kernel *kernel;
    // Handlers for each site. A shortcut that needs ramps passes other operands on to the site's vector handler.
    handler **shortcuts; // NULL where lanes go one by one
    handler **vectors;
    handler **straight; // the shortcut, where it needs no guard or meeting; else NULL
    handler **loads;    // the shortcut that reads_note_and_load() stands in for
    bool notes_reads;
    bool hides_tickets; // a counter from which blocks draw their tiles is no output of a sample
    // The active lanes in which a predicate holds, for the warps from first_warp to end_warp.
    void (*lanes_where)(struct block *block, cell predicate, bool negated, uint32_t *lanes);
    void (*fill_lanes)(struct block *block, cell name);
    // Runs the active lanes for as long as nothing needs the scheduler, and never past the site `meeting`. True when
    // it has parked some lanes.
    bool (*run_ahead)(struct block *block, uint32_t meeting);
    // The sums of one warpgroup's product that come out as normal numbers or zeros.
    void (*tile_sums)(struct tile *tile);
    uint64_t *symbol_addresses;
    struct memory variables;         // those that the driver does not locate
    struct table functions;          // symbols, by the address that the GPU has for them
    uint32_t threads, warps, stride; // stride: threads, rounded up to whole warps
    uint32_t all_lanes[MAX_WARPS];
    uint32_t block_size[3], shared_size;
    uint32_t cluster_size[3], cluster_blocks;
    uint64_t *clusters, cluster_count; // the first block of each that is run; NULL where each block is one
    uint32_t *thread_positions[3];
    bool in_sequence; // every block sees every earlier store; else blocks run in groups that see only their own
};

struct translation {
    uint64_t address; // of the page, plus one
    const uint8_t *bytes;
    struct page *own;      // NULL until it is written
    const uint8_t *origin; // what `own` was copied from, as a hint for prefetching
};

// An atomic whose old value nobody reads waits until its group commits, so that groups can run side by side.
struct deferred_atomic {
    uint64_t address, value;
    struct writer where;
};

struct reads {
    struct table pages; // a byte_set for each
    struct arena arena;
    uint64_t latest_page, *latest;
};

// Runs one group of blocks at a time.
struct worker {
    _Alignas(64) const struct plan *plan;
    struct replay part; // what this group did
    uint64_t budget;
    struct translation translations[TRANSLATIONS];
    LIST(struct deferred_atomic) deferred;
    struct table deferred_pages;
    uint64_t latest_deferred_page;
    struct reads reads;
    bool has_drawn;      // a ticket
    bool needs_sequence; // it touched a page with deferred atomics
    uint64_t progress;   // counts the stores that another thread could be waiting for
    uint64_t clock, products_cost;
    struct block *spare;   // a list
    struct script *script; // or NULL
    bool finished;         // and not yet committed
};

enum wait {
    WAIT_NONE,
    WAIT_WARP,
    WAIT_POLL,
    WAIT_BARRIER,
    WAIT_PHASE,   // at an OP_AWAIT, which they run again when any phase ends
    WAIT_PARTNER, // for lanes of their warp that do so
    WAIT_CLUSTER
};

// Lanes that are not running, and where they go on.
struct waiting {
    uint32_t site;
    enum wait wait;
    unsigned barrier;
    uint32_t lanes[MAX_WARPS];
};

struct barrier_state {
    uint32_t arrived[MAX_WARPS];
    uint32_t expected, arrivals, true_count;
};

// Blocks that run side by side, and reach each other's shared memory.
struct cluster {
    struct block *blocks[MAX_CLUSTER_BLOCKS]; // by rank
    unsigned stalls;                          // turns in a row in which nothing changed
    bool has_met; // at its barrier. Until then, the blocks' `arrived` and `released` mean nothing
};

struct block {
    struct worker *worker;
    const struct plan *plan;
    uint64_t index;
    uint32_t site;
    uint32_t position[3];
    // One more than the kernel has: a handler's scratch.
    uint32_t *cells; // `stride` lanes for each cell
    ramp *ramps;     // or intervals
    uint8_t *forms;
    uint32_t stride;
    _Alignas(64) uint32_t active[MAX_WARPS], live[MAX_WARPS];
    uint32_t first_warp, end_warp; // the active lanes lie in these
    bool fresh;                    // all its lanes are active, and have yet to run
    bool recorded;                 // for the worker's script
    bool all_active;               // every live lane is active
    bool dense;                    // every lane of those warps is active
    uint32_t picked_warp;          // the one that runs, in the schedules that take one thread or warp at a time
    LIST(struct waiting) waiting;
    struct barrier_state barriers[BARRIER_COUNT_LIMIT];
    uint32_t barriers_in_use;
    uint8_t *shared;
    uint32_t *local; // `stride` lanes for each word
    uint32_t local_words;
    uint64_t polls[POLL_SLOTS];
    bool spins; // it read the same flag twice, so others should get a turn
    unsigned events;
    void *observed;
    struct cluster *cluster, own_cluster; // the block of rank 0 holds it
    uint32_t rank, shared_origin;         // the origin is the address of its own shared memory
    bool over;
    uint32_t arrived[MAX_WARPS],
        released[MAX_WARPS]; // at the cluster's barrier: in this round, and in one that is over
    struct tile *tile;       // scratch, or NULL
    uint32_t *tensor;        // its tensor memory, or NULL until that is touched
    uint32_t tensor_units;   // a bit for each that it has allocated
    struct block *next_spare;
};

#define EACH_BIT(bit, mask) \
    for (uint32_t bit##_rest = (mask), bit = 0; bit##_rest && (bit = (uint32_t)__builtin_ctz(bit##_rest), true); \
         bit##_rest &= bit##_rest - 1)
#define EACH_LANE(lane, block) \
    for (uint32_t lane##_warp = (block)->first_warp, lane##_rest = (block)->active[lane##_warp], lane = 0; \
         next_lane(block, &lane##_warp, &lane##_rest, &lane);)

#define EACH_MEMBER(member, cluster) \
    for (struct block *const *member = (cluster)->blocks, *const *member##_end = \
                                                              member + (*member)->plan->cluster_blocks; \
         member < member##_end; member++)

static inline bool next_lane(const struct block *block, uint32_t *warp, uint32_t *rest, uint32_t *lane)
{
    while (!*rest) {
        if (++*warp >= block->end_warp)
            return false;
        *rest = block->active[*warp];
    }
    *lane = *warp * WARP_SIZE + (uint32_t)__builtin_ctz(*rest);
    *rest &= *rest - 1;
    return true;
}

static inline uint32_t *cell_lanes(const struct block *block, cell name)
{
    return block->cells + (size_t)name * block->stride;
}

static inline bool cell_is_uniform(const struct block *block, cell name)
{
    return block->forms[name] & FORM_UNIFORM;
}

static inline uint32_t ramp_rise_at(const struct plan *plan, ramp value, uint32_t lane)
{
    return value[RAMP_PER_X] * plan->thread_positions[0][lane] + value[RAMP_PER_Y] * plan->thread_positions[1][lane];
}

static inline uint32_t cell_read(const struct block *block, cell name, uint32_t lane)
{
    const ramp *value = &block->ramps[name];
    if (block->forms[name] & FORM_LANES)
        return cell_lanes(block, name)[lane];
    if (cell_is_uniform(block, name))
        return (*value)[RAMP_FIRST];
    if (block->forms[name] & FORM_RAMP)
        return (*value)[RAMP_FIRST] + ramp_rise_at(block->plan, *value, lane);
    return (lane >= (*value)[INTERVAL_FROM] && lane < (*value)[INTERVAL_END]) == (*value)[INTERVAL_INSIDE];
}

static inline uint64_t operand_read(const struct block *block, struct operand operand, uint32_t lane)
{
    return (uint64_t)cell_read(block, operand.high, lane) << 32 | cell_read(block, operand.low, lane);
}

static inline void cell_set_uniform(struct block *block, cell name, uint32_t bits)
{
    block->ramps[name] = (ramp){bits};
    block->forms[name] = FORM_RAMP | FORM_UNIFORM;
}

// Gives each lane its own copy.
static inline void cell_fill(struct block *block, cell name)
{
    if (!(block->forms[name] & FORM_LANES))
        block->plan->fill_lanes(block, name);
}

// The same, so that some can be written.
static inline void cell_spread(struct block *block, cell name)
{
    cell_fill(block, name);
    block->forms[name] = FORM_LANES;
}

static inline void operand_write(struct block *block, struct operand operand, uint32_t lane, uint64_t bits)
{
    if (operand.low) {
        cell_spread(block, operand.low);
        cell_lanes(block, operand.low)[lane] = (uint32_t)bits;
    }
    if (operand.high) {
        cell_spread(block, operand.high);
        cell_lanes(block, operand.high)[lane] = (uint32_t)(bits >> 32);
    }
}

static inline bool block_stopped(const struct block *block)
{
    return block->worker->part.ending != ENDING_FINISHED;
}

// block.c
struct block *block_start(struct worker *worker, uint64_t index);
// Makes it as it was when it started.
void block_rewind(struct block *block);
// Frees a list of spare blocks.
void block_free(struct block *block);
// Ends the replay, unless it has ended.
__attribute__((format(printf, 4, 5))) void block_stop(struct block *block, uint32_t lane, enum ending ending,
                                                      const char *format, ...);

// run.c
// True when the block is over. False when all its threads wait for memory to change.
bool block_run(struct block *block);
void block_finish(struct block *block);

// cluster.c
// NULL, or why the launch's clusters cannot be replayed.
const char *plan_clusters(struct plan *plan);
uint32_t cluster_special(const struct block *block, unsigned special);
uint64_t cluster_block(const struct plan *plan, uint64_t first_block, uint32_t rank);
// The block whose shared memory an address names, or NULL.
struct block *shared_owner(const struct block *block, uint64_t address);

static inline uint32_t shared_offset(uint64_t address)
{
    return address % (1U << RANK_SHIFT);
}

// How the block names an offset in the shared memory of the one with this rank.
static inline uint32_t shared_address(const struct block *block, uint32_t rank, uint32_t offset)
{
    return offset | ((rank ^ block->rank) << RANK_SHIFT ^ block->shared_origin);
}

// turns.c
struct cluster *cluster_start(struct worker *worker, uint64_t first_block);
// Like block_run().
bool cluster_run(struct cluster *cluster);
void cluster_finish(struct cluster *cluster);

// mbarrier.c
void step_signals(struct block *block, const struct instruction *instruction);
// Tells the mbarrier at an offset in the owner's shared memory that bytes have come.
void signal_bytes(struct block *block, uint32_t lane, struct block *owner, uint32_t offset, uint32_t bytes);
// False when some lanes now wait, and the others are parked.
bool phases_await(struct block *block, const struct instruction *instruction);
// Ends every such wait, with the answer that the phase is not over.
void phases_give_up(struct block *block);

// bulk.c
void step_bulk(struct block *block, const struct instruction *instruction);

// tile.c
void step_tiles(struct block *block, const struct instruction *instruction);

// tensor_memory.c
void step_columns(struct block *block, const struct instruction *instruction);
void step_tensor_copies(struct block *block, const struct instruction *instruction);
// Turns the step's address into an offset, and returns its bytes. NULL when that ends the replay.
uint8_t *tensor_locate(struct block *block, struct lane_step *step);

// tensor_tile.c
void step_tensor_tiles(struct block *block, const struct instruction *instruction);

// schedule.c
// Sends some of the active lanes to a site. Call lanes_changed() afterwards.
void block_send(struct block *block, const uint32_t *lanes, uint32_t target);
// Recomputes what follows from `active`. False when no lane is.
bool lanes_changed(struct block *block);
// Takes those of the lanes that are active out of the running. Call lanes_changed() afterwards.
void lanes_park(struct block *block, const uint32_t *lanes, uint32_t site, enum wait wait, unsigned barrier);
// Activates the lanes that run next. False when none can.
bool lanes_pick(struct block *block);
// The lowest site at which lanes are ready to go on or to be joined, from `site` up; or NO_SITE.
uint32_t lanes_next_meeting(const struct block *block, uint32_t site);
// Adds the lanes that wait at the block's site to the active ones.
void lanes_gather(struct block *block);
void lanes_exit(struct block *block, const uint32_t *lanes);
// Makes the lanes that wait in this way ready. False when there are none.
bool lanes_wake(struct block *block, enum wait wait);

// barrier.c
// Tells the observer that these threads have met.
void tell_observer(struct block *block, const uint32_t *threads, bool within_warps);
// These are false when the active lanes now wait.
bool barrier_arrive(struct block *block, const struct instruction *instruction);
void barriers_recheck(struct block *block);
// Parks the active lanes whose partners have not come yet.
bool warps_meet(struct block *block, const struct instruction *instruction);
// Releases lanes that wait for each other at different __syncwarp() calls. False when there are none.
bool warps_meet_apart(struct block *block);
// Parks the active lanes.
void cluster_meet(struct block *block, const struct instruction *instruction);
void cluster_recheck(struct cluster *cluster);

// step.c
// The definition of every instruction but those of control: one lane at a time.
void step_lanes(struct block *block, const struct instruction *instruction, bool observed);
// For lanes that a SIMD handler leaves alone.
void step_some(struct block *block, const struct instruction *instruction, uint32_t first_lane, uint32_t lanes);
uint64_t special_value(const struct block *block, const struct instruction *instruction, uint32_t lane);

// record.c
// Turns a step to a lane. One can serve all lanes of its instruction, which spares clearing it for each.
void step_begin(struct lane_step *step, const struct block *block, uint32_t lane);
// Records the events, shows the step to the observer, and writes the results.
void step_end(struct block *block, struct lane_step *step, bool observed);
// Whether the observer, if there is one, asks for the steps of these lanes at the block's site. It is charged for them.
bool observer_enters(struct block *block, const uint32_t *lanes);
void observer_charge(struct block *block, uint64_t steps);
static inline uint32_t observed_lanes(const struct observer *observer, uint32_t warp)
{
    uint32_t whole = observer->threads / WARP_SIZE;
    return !observer->threads || warp < whole ? UINT32_MAX
           : warp == whole                    ? (1U << observer->threads % WARP_SIZE) - 1
                                              : 0;
}
void replay_note_events(struct replay *replay, const struct occurrence *occurrence);

// warp.c
void step_warps(struct block *block, const struct instruction *instruction, bool observed);

// matrix.c
// What a lane's element costs, in ordinary instructions; and what it costs more when the SIMD path cannot make it.
enum { MATRIX_COST = 24, SLOW_MATRIX_COST = 256 };
void step_matrix_warp(struct block *block, const struct instruction *instruction, uint32_t warp, bool observed);
void step_matrix(struct block *block, const struct instruction *instruction, bool observed);

// access.c
// NULL when the page cannot be had, which ends the replay.
struct translation *translate_miss(struct block *block, uint64_t address, uint32_t lane, bool writes);
bool local_reserve(struct block *block, uint64_t end, uint32_t lane);
// Reads through a generic address. False when that ends the replay.
bool access_read(struct block *block, uint32_t lane, uint64_t address, unsigned size, uint64_t *value);
// A step without a size gets that of its type.
void step_access(struct block *block, struct lane_step *step, bool observed);
void defer_atomic(struct block *block, uint64_t address, uint64_t value, uint32_t lane);
// Applies a group's deferred atomics, after its stores have been merged.
void commit_atomics(const struct worker *worker, struct replay *replay);
const uint8_t *plan_page(const struct plan *plan, uint64_t page);

static inline struct translation *slot_for(struct worker *worker, uint64_t address)
{
    const uint32_t golden_ratio = 0x9e3779b9;
    return &worker->translations[(uint32_t)(address >> PAGE_BITS) * golden_ratio >> (32 - __builtin_ctz(TRANSLATIONS))];
}

static inline struct translation *translate(struct block *block, uint64_t address, uint32_t lane, bool writes)
{
    struct translation *known = slot_for(block->worker, address);
    if (known->address == page_of(address) + 1 && (!writes || known->own))
        return known;
    return translate_miss(block, address, lane, writes);
}

// Where a generic address points.
static inline enum space space_of(uint64_t address)
{
    return address >> 32 == WINDOW_SHARED      ? SPACE_SHARED
           : address >> 32 == WINDOW_LOCAL     ? SPACE_LOCAL
           : address >> 32 == WINDOW_PARAMETER ? SPACE_PARAMETER
                                               : SPACE_GLOBAL;
}

// reads.c
void reads_note(struct worker *worker, uint64_t address, uint64_t size);
void reads_note_and_load(struct block *block, const struct instruction *instruction);
// Has the snapshot keep what the group read. False when it lacks some of that.
bool reads_commit(const struct worker *worker, struct replay *replay);
void reads_release(struct reads *reads);

// print.c
void step_print(struct block *block, struct lane_step *step);

// replay/plan.c
// NULL, or why the launch cannot be replayed.
const char *plan_make(struct plan *plan, const struct replay_request *request);
void plan_release(struct plan *plan);

// replay/simd/, once for each instruction set. Each chooser gives the handler for an instruction, or NULL.
typedef handler *chooser(const struct instruction *instruction);
#define DECLARE_SIMD(set) \
    chooser integer_shortcut_##set, float_shortcut_##set, approximate_shortcut_##set, memory_shortcut_##set; \
    chooser matrix_shortcut_##set, ramp_shortcut_##set, ramp_memory_shortcut_##set; \
    void lanes_where_##set(struct block *block, cell predicate, bool negated, uint32_t *lanes); \
    bool run_ahead_##set(struct block *block, uint32_t meeting); \
    void tile_sums_##set(struct tile *tile); \
    void fill_lanes_##set(struct block *block, cell name);
DECLARE_SIMD(portable)
DECLARE_SIMD(avx2)
DECLARE_SIMD(avx512)
