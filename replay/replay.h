// Runs blocks of a launch on the host. The result is a pure function of the request: the number of threads and the
// SIMD path change only how long it takes.
#pragma once
#include "ieee/wide.h"
#include "kernel/ir/kernel.h"
#include "replay/machine/memory.h"
#include "replay/semantics/evaluate.h"

enum { WARP_SIZE = 32, MAX_THREADS = MAX_BLOCK_THREADS, MAX_WARPS = MAX_THREADS / WARP_SIZE };

enum simd { SIMD_BEST, SIMD_PORTABLE, SIMD_AVX2, SIMD_AVX512 };
bool simd_is_available(enum simd simd);

// Each of these is an order in which a GPU may run the threads.
enum schedule {
    SCHEDULE_TOGETHER, // a block's threads in step, as SIMD lanes
    SCHEDULE_FORWARD,  // one thread (of machine code, one warp) at a time until it has to wait, the first ones first
    SCHEDULE_BACKWARD
};

struct observer;

// What replays have taken, in the units that their time depends on.
struct effort {
    uint64_t instructions, steps, sites, pages; // run; shown to an observer; planned; written
};

// Memory that changes while the kernel runs, for a replay that stands in for a GPU. Such a replay is not pure.
struct live_memory {
    const uint8_t *(*page)(uint64_t page); // in place of snapshot_before()
    // These come only while blocks run in one sequence, with the stores so far, whose pages they may change.
    void (*fence)(struct memory *written);
    bool (*wait)(struct memory *written); // every thread waits for memory to change; false ends the replay
};

enum { LATE_TICKET = 1 << 28 }; // beyond any launch's tiles

struct replay_request {
    const struct kernel *kernel;
    const struct launch *launch;
    struct snapshot *snapshot;
    const uint64_t *blocks; // ascending, x fastest; NULL for the first block_count blocks
    uint64_t block_count;
    uint64_t budget;               // in lane-instructions; an instruction costs the warps it spans, 32 lanes each
    const uint16_t *meanings;      // a set of enum meaning for each site; NULL for "as compiled"
    const struct memory *inputs;   // pages that stand in for the snapshot's, or NULL
    const struct table *attribute; // pages for which to note who stored each byte, or NULL
    struct observer *observer;     // see replay/shadow/observer.h; or NULL
    enum schedule schedule;
    enum simd simd;
    unsigned threads;     // 0: one for each core
    bool count_decisions; // fill in `decisions`
    // Only where the blocks store matters. Products and bulk loads are left out, and no page is fetched for a store.
    bool only_places;
    // A block that has stored some output ends the replay at its next product, once the products have cost this much.
    uint64_t enough_products; // 0: never
    // Unless this is 0, the first ticket drawn from a counter is one less than it, and later ones are LATE_TICKET.
    uint32_t first_ticket;
    bool keeps_reads;      // has the snapshot keep the bytes that are read, for a capture
    bool lists_reads;      // fills in `read`
    struct effort *effort; // is added to; may be NULL

    const struct live_memory *live; // or NULL
};

enum ending {
    ENDING_FINISHED,
    ENDING_UNSUPPORTED,
    ENDING_BUDGET,
    ENDING_NO_MEMORY, // an address that no allocation covers, or a page that was not fetched in time
    ENDING_FAULT,     // the GPU stops here too
    ENDING_STUCK,     // every thread waits
    ENDING_ENOUGH     // only inside replay/; see `left_tiles`
};

// The first lane that raised some events at a site.
struct occurrence {
    struct writer where;
    unsigned events;
    uint64_t sources[MAX_SOURCES], result;
};

struct flagged_block {
    uint64_t block;
    unsigned events;
};

// A word of global memory that float atomics added to. Its value depends on their order, but within a bound.
struct atomic_sum {
    uint64_t address;
    enum type type;
    struct writer first;
    uint64_t terms; // the word's first value is one of them
    struct wide exact;
    double magnitude;
    uint64_t latest; // the word's bits after the latest of them
};

struct print {
    struct writer where;
    char *text;
};

struct replay {
    enum ending ending;
    char problem[256]; // why it did not finish
    struct writer stopped_at;
    uint64_t cost;
    struct memory written;
    struct table read; // by page: a byte_set of what was read before it was stored
    uint16_t *events;  // the set that each site raised
    unsigned all_events;
    LIST(struct occurrence) occurrences; // for each site, at most one for each event
    LIST(struct flagged_block) flagged;  // the blocks that raised events outside math functions
    struct table sums;                   // of struct atomic_sum, by address
    LIST(struct print) prints;
    uint64_t decisions;      // a digest of the float comparisons and roundings to integers outside math functions
    bool depends_on_order;   // it used a value that another schedule or the hardware could change
    bool used_atomics;       // on global memory
    bool reduced_by_atomics; // some of those did more than count or set bits
    bool left_tiles;         // it finished early, at `enough_products`
    bool lacks_input;        // it read bytes that were trimmed from its capture, and took them for 0
};

void replay_run(const struct replay_request *request, struct replay *replay);
void replay_release(struct replay *replay);

// Whether blocks can hand each other values, so that they have to run in one sequence and cannot be sampled freely.
bool kernel_communicates(const struct kernel *kernel);
uint64_t launch_block_count(const struct launch *launch);
// The lowest block of this one's cluster. A replay that is asked for any block of a cluster runs them all.
uint64_t cluster_first_block(const struct kernel *kernel, const struct launch *launch, uint64_t block);
// Splits a block's or a thread's number into x, y and z.
void split_index(uint64_t index, const uint32_t size[3], uint32_t position[3]);
// Whether replay made the address up, for a variable that the driver does not locate.
static inline bool is_invented_address(uint64_t address)
{
    return address >> 32 == WINDOW_VARIABLES;
}
