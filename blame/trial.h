// All that a check sees of one launch: its replay as compiled, and the means to replay it again in other ways.
#pragma once
#include "blame/budgets.h"
#include "blame/footprint.h"
#include "blame/memory_map.h"
#include "blame/result.h"
#include "ieee/format.h"
#include "ieee/number.h"
#include "kernel/program.h"
#include "replay/replay.h"

// Where a test for finiteness leaves word that it failed.
struct test_answer {
    bool known;
    uint32_t argument; // the offset of the pointer among the parameters
    uint32_t failure;
};

// The array in which a launch stored NaNs or infinities that it had made.
struct birthplace {
    struct spread spread; // without a range
    uint32_t argument;    // the offset of the pointer among the parameters
    uint32_t host_line;   // a library's kernel serves many callers
};

// The bytes that a kernel touches whenever it has one shape and the same arguments.
struct habit {
    uint64_t key; // a hash of those; 0 when none is known
    struct footprint footprint;
    bool by_atomics;
};

// What checks remember of a kernel from one launch to the next.
struct subject {
    struct program *program;
    bool other_code; // the GPU runs a cubin that was not assembled from this PTX
    bool agreed;     // some replay has given the words that the GPU stored
    // As loss scaling does. A round is its launches in one step.
    bool tests_for_overflow, round_failed;
    unsigned failed_rounds; // in a row
    struct test_answer answer;
    const struct trail *caught; // the latest
    struct birthplace born;     // the latest
    uint64_t doubted_in;        // the event in which a sample disagreed with the GPU, until a whole replay settles it
    uint64_t examined_in;       // the latest event in which it was replayed
    uint64_t spent_on_fusions;
    // A launch has stored over its input, or outside its arguments' allocations. So none is screened after it has run.
    bool needs_foresight;
    bool loses_updates; // most updates of some array rounded away, in the latest launch that was followed
    struct habit habit;
    struct screening changed; // the blocks whose outputs the latest finding in it changed
};

// Some blocks, and their replay as compiled.
struct scope {
    uint64_t *blocks; // NULL for the first `count`
    uint64_t count;
    struct replay replay;
};

// Following values lane by lane is slow, so it gets some of the replayed blocks, those that raised events first.
enum reach {
    REACH_GLANCE, // for checks that run on every replayed launch
    REACH_FOCUS,  // for those that an event calls for
    REACH_ALL
};

struct trial {
    // The engine gives these.
    const struct launch *launch;
    struct snapshot *snapshot;
    struct kernel *kernel;
    struct subject *subject;
    const struct memory_map *map; // as it was before the launch
    struct judge *judge;
    struct archive *archive;
    struct budgets budgets;
    struct effort *effort;
    unsigned threads;
    bool handed_marks;                 // an argument points where a value worth following lies
    bool keeps_reads;                  // for a capture
    bool whole;                        // every block was replayed
    uint64_t enough_products;          // see struct replay_request
    uint32_t first_ticket;             // likewise
    struct digits_table *digits_table; // the kernel's, to add to; or NULL
    bool lists_reads;                  // while the first replay is being chosen
    struct scope all;
    struct outcome outcome;
    struct footprint footprint; // of `all`
    LIST(struct hazard) hazards;
    const struct memory *inputs; // see struct replay_request; only a search sets it, for its own replays

    // The checks leave these.
    struct ranges marks;       // on its outputs. The first finding to mark a word explains it
    struct ranges starts;      // see struct memory_map
    struct carried carried;    // likewise
    struct screening changed;  // the blocks in which a finding changed an output
    uint64_t finds, cuts;      // how often one did, and how often a search was cut short
    LIST(const char *) limits; // why; the latest is last
    uint64_t words_compared, words_uncompared;
    bool blamed;          // a finding or a mark refers to this launch
    bool print_explained; // a finding accounts for what it printed
    bool marks_missing;   // it may have stored more NaNs or infinities than were marked
    bool stored_unmarked; // and its replay shows that it stored some
    bool differs;         // from the GPU, with no verdict
    bool caught;          // see judge_caught()
    bool sums_judged;     // another kind may call for that before its turn

    const struct trail *unexplained_nan; // under an overhead budget: one that it loaded from nowhere known, and stored

    const struct kind *const *stage_kinds; // by enum stage
    struct scope narrow[REACH_ALL];
    struct specials *specials;
    struct digits *digits;
    struct arena arena;
};

// The limit of a search that leaves blocks out, or the rest of one.
struct result trial_leave_blocks(struct trial *trial, const char *purpose, const char *how);
// Runs a search, which may be NULL. It finds through blame(), and is cut short through trial_limit(). Both write in the
// trial, so no function in between can drop either.
__attribute__((warn_unused_result)) struct result trial_search(struct trial *trial, void (*search)(struct trial *));
// The only way to leave a search incomplete. The reason reaches the kernel's coverage.
__attribute__((format(printf, 2, 3))) struct result trial_limit(struct trial *trial, const char *format, ...);

struct replay_request trial_request(const struct trial *trial, const struct scope *scope);

// Blocks for a scope, which is to own them.
struct choice {
    uint64_t *blocks, count, room;
};

// The scout's blocks come first, then those in which something went wrong, then those that only met a NaN or infinity.
struct choice choose_eventful(const struct trial *trial, uint64_t room);
// Does nothing when there is no room, or the block was the last to be added.
void choice_add(struct choice *choice, uint64_t block);

// The blocks that `purpose` can afford. Where those are not all that were replayed, that is a limit, unless it is NULL.
const struct scope *trial_scope(struct trial *trial, enum reach reach, const char *purpose);
// Replays these blocks, which the scope now owns, in any order and with repeats.
void scope_replay(const struct trial *trial, struct scope *scope, uint64_t *blocks, uint64_t count, uint64_t budget);
void scope_release(struct scope *scope);
// Replay a scope, or one block, under an observer. Where that does not finish, it is a limit of `purpose`; which is
// NULL for a replay that only words a finding.
struct result trial_observe(struct trial *trial, const struct scope *scope, struct observer *observer,
                            const char *purpose);
struct result trial_observe_block(struct trial *trial, uint64_t block, struct observer *observer, const char *purpose);
// For a search that nothing in the launch has called for, and so is not worth all of a long block.
struct result trial_look(struct trial *trial, const struct scope *scope, struct observer *observer,
                         const char *purpose);
// Whether a site outside every math function raised one of these events.
bool trial_raised(const struct trial *trial, unsigned events);
void trial_release(struct trial *trial);

// Memory as a replay left it, and as the GPU did. False when the page is not at hand.
bool read_replayed(const struct trial *trial, const struct replay *replay, uint64_t address, unsigned size,
                   uint64_t *bits);
bool read_actual(const struct trial *trial, uint64_t address, unsigned size, uint64_t *bits);
// Replays a scope again, to learn who stored each byte of these pages. The caller releases the replay.
void trial_attribute(const struct trial *trial, const struct scope *scope, const struct table *pages,
                     struct replay *replay);
// The site is NO_SITE for a byte that was not stored, or not attributed.
struct writer writer_at(const struct replay *attributed, uint64_t address);
// What a writer's bits are: TYPE_U8 when there is no telling.
enum type format_written_by(const struct trial *trial, struct writer writer);

static inline const struct instruction *instruction_at(const struct trial *trial, uint32_t site)
{
    return &trial->kernel->code.items[site];
}

static inline bool is_nan(struct value value)
{
    return type_is_float(value.type) && format_is_nan(value.type, value.bits);
}

// A NaN or an infinity.
static inline bool is_special(struct value value)
{
    return type_is_float(value.type) && !format_is_finite(value.type, value.bits);
}

static inline bool in_routine(const struct kernel *kernel, uint32_t site)
{
    return kernel->sites.items[site].routine;
}

// keeping.c
// Keeps what the replayed blocks read and stored, with one more replay unless the first has seen to the reads.
void keep_launch(struct trial *trial, bool first_reads_kept);
// Where only `one` stores, `other` leaves what was there, so comparing the two needs that. False when it is not known.
bool keep_unshared_stores(const struct trial *trial, const struct replay *one, const struct replay *other);
// Whether the replay stores where a trimmed capture does not have what the GPU did.
bool lacks_results(const struct trial *trial, const struct replay *replay);
