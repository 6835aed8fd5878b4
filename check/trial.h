// One launch under examination: its replay as compiled, and the means to replay it again in other ways.
#pragma once
#include "check/state.h"
#include "ieee/format.h"
#include "ieee/number.h"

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
    struct session *session;
    const struct launch *launch;
    struct snapshot *snapshot;
    struct subject *subject;
    struct kernel *kernel;
    struct kernel_coverage *coverage;
    struct arena arena;
    uint64_t work_before;     // see session_work()
    bool whole;               // every block was replayed
    bool handed_marks;        // see is_handed_marks()
    bool routine;             // its kernel has been looked into before, and nothing calls for more than a short look
    bool familiar;            // the same, but for the marked values that it is handed
    bool found;               // a finding changed one of its outputs
    struct screening changed; // in these blocks
    bool blamed;              // a finding or a mark refers to this launch
    bool print_explained;     // a finding accounts for what it printed
    bool marks_missing;       // it may have stored more NaNs or infinities than were marked
    bool keeps_reads;         // for a capture
    struct scope all, narrow[REACH_ALL];
    struct outcome outcome;
    struct marks marks;  // on its outputs. The first finding to mark a word explains it
    struct marks starts; // see struct session
    struct specials *specials;
    LIST(const char *) limits;
};

// How much less the searches cost in a routine launch.
enum { ROUTINE_DIVISOR = 32, FLOOD_DIVISOR = 256 };
// In lane-instructions, for one replay of a launch.
enum { COSTLY_TO_FOLLOW = 1 << 24 };
// The most lanes that one tracked replay is shown.
static const uint64_t MAX_TRACKED_STEPS = UINT64_C(1) << 28;

struct replay_request trial_request(const struct trial *trial, const struct scope *scope);
// Blocks for a scope, which is to own them.
struct choice {
    uint64_t *blocks, count, room;
};

// The scout's blocks come first, then those in which something went wrong, then those that only met a NaN or infinity.
struct choice choose_eventful(const struct trial *trial, uint64_t room);
// Does nothing when there is no room, or the block was the last to be added.
void choice_add(struct choice *choice, uint64_t block);

// What the blocks of a scope with this reach may cost.
uint64_t trial_reach(const struct trial *trial, enum reach reach);
const struct scope *trial_scope(struct trial *trial, enum reach reach);
// Replays these blocks, which the scope now owns, in any order and with repeats.
void scope_replay(const struct trial *trial, struct scope *scope, uint64_t *blocks, uint64_t count, uint64_t budget);
void scope_release(struct scope *scope);
// Replays a scope under an observer. False, and noted as a limit of `purpose`, when that did not finish.
bool trial_observe(struct trial *trial, const struct scope *scope, struct observer *observer, const char *purpose);
// Replays one block under an observer, for as long as that goes.
void trial_observe_block(const struct trial *trial, uint64_t block, struct observer *observer);
// Notes in the coverage that something was left open.
__attribute__((format(printf, 2, 3))) void trial_limit(struct trial *trial, const char *format, ...);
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

// following.c: after each launch, for the findings that are being followed.
void charge_findings(const struct trial *trial);

// choice.c
// Chooses the blocks and replays them, before the kernel runs. NULL, or why the launch stays unchecked.
const char *replay_first(struct trial *trial);
bool is_first_serial_launch(const struct launch *launch);
// The cost up to which a launch is replayed in full when nothing calls for it.
uint64_t usual_budget(const struct launch *launch);
