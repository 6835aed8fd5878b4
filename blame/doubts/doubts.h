// Where a replay differs from the GPU, and what may explain that. check/verdict.c takes these steps in order.
#pragma once
#include "blame/changes.h"
#include "replay/shadow/shadow.h"

// Why a value need not be the same on the GPU as in the replay. A set of these is a tag.
enum doubt {
    DOUBT_ORDER = 1 << 0,     // threads may take their turns in another order
    DOUBT_UNDEFINED = 1 << 1, // it was never written, or the hardware is free to choose it
    DOUBT_MODEL = 1 << 2,     // replay may not compute it as this GPU or its assembler does
    DOUBT_LAYOUT = 1 << 3,    // an address that the assembler chooses
    DOUBT_SUM = 1 << 4,       // memory that float atomics add to; see struct atomic_sum
    DOUBT_UNWRITTEN = 1 << 5, // memory or a register as the block found it
    FIRST_RACE_DOUBT = 8      // each bit from this one on stands for one of `struct conflicts`
};

// taint.c
struct taint;
// Follows doubts through a scope, which must outlive the result. `sources` has those that start at each site.
// NULL when that takes too long.
struct taint *taint_follow(struct trial *trial, const struct scope *scope, const tag *sources);
// A byte that the scope did not store is in doubt too.
tag taint_at(const struct taint *taint, uint64_t address);
bool taint_covers_print(const struct taint *taint, struct writer where);
// Whether the GPU may have taken a way that the replay did not.
bool taint_steers(const struct taint *taint);
void taint_free(struct taint *taint);

// comparison.c
// Counts are of 32-bit words that the replay stored to.
struct comparison {
    uint64_t equal, bounded, uncompared, differing;
    LIST(uint64_t) addresses;     // a byte of each of the first differing words
    const struct print *misprint; // a text that the GPU did not print
    bool printed_more;
};

static inline bool comparison_disagrees(const struct comparison *comparison)
{
    return comparison->differing || comparison->misprint || comparison->printed_more;
}

// Words and texts in doubt are left uncompared. `taint` may be NULL.
struct comparison compare_with_gpu(const struct trial *trial, const struct replay *replay, const struct taint *taint);
// The differing words as values, the replay's being the reference.
struct changes mismatches_of(struct trial *trial, const struct comparison *comparison);
// The replayed blocks if they cost at most `budget` or need each other. Else it fills `own` with blocks that stored
// differing words, and returns that.
const struct scope *scope_of_mismatches(struct trial *trial, const struct comparison *comparison, uint64_t budget,
                                        struct scope *own);
void comparison_release(struct comparison *comparison);

// fusions.c
// Gives each add the form that agrees best with the GPU, and replays and compares again if any changed. Adds to
// `sources` the sites whose form stays open.
void infer_fusions(struct trial *trial, struct comparison *comparison, tag *sources);

// conflicts.c
enum { MAX_CONFLICTS = 32 - FIRST_RACE_DOUBT };

// Two accesses to one address, with nothing to order them. At least one is a store.
struct conflict {
    struct writer first, second;
    enum space space;
    uint64_t address;
};

struct conflicts {
    struct conflict items[MAX_CONFLICTS]; // one for each pair of sites
    unsigned count;
    bool complete; // the search saw the whole scope
};

// Adds the conflicting sites to `sources`, and those that atomics or flags may order.
struct conflicts find_conflicts(struct trial *trial, const struct scope *scope, const struct comparison *comparison,
                                tag *sources);
