// Starting values: constants that a min or a max can return although no input holds them.
#pragma once
#include "blame/judge.h"
#include "blame/rivals.h"

// A starting value's tag is the site that brought it in, with these.
enum {
    START_SITE = MAX_SITES - 1,
    START_ARGUMENT = 1 << 26,
    START_IN_MEMORY = 1 << 27,
    START_TRAVELLED = 1 << 28, // between threads, as a partial result does and a clamp's bound does not
    START_WON = 1 << 29
};
static const tag START = 1U << 31;

// How an integer min or max holds a float: as its bits, or rearranged so that they order as integers do.
enum encoding { ENCODING_PLAIN, ENCODING_SIGNED, ENCODING_UNSIGNED };

// Two values, of which one is about to be chosen.
struct meeting {
    struct value values[2];
    uint64_t bits[2]; // as the instruction has them
    tag tags[2];
    int direction; // -1 for a float min, 1 for a float max, and 0 when the instruction does not tell
};

// Where the values that may be starting values go.
struct start_tracker {
    struct shadow shadow;
    struct trial *trial;
    const struct scope *scope;
    const bool *may_accumulate; // for each load, whether the kernel may store to the same word
    uint64_t *addresses;        // for each site, of the latest starting value that it loaded
    struct allocation latest;
};

// starts.c
// Outside math functions: a min, a max, an atomic or a warp reduction of that kind, or an ordering of floats.
bool is_meeting(const struct kernel *kernel, uint32_t site);
// Whether the kernel has such a site that can be about floats.
bool has_meetings(const struct kernel *kernel);
// A type's limit, or a large round number: it is a starting value wherever it enters.
bool is_sentinel(struct value value);
void starts_begin(struct start_tracker *tracker, struct trial *trial, const struct scope *scope,
                  void (*track)(struct shadow *, struct tracked *));
// Tags the starting values that a step reads or brings in.
void starts_tag(struct start_tracker *tracker, struct tracked *tracked);
// The allocation that holds an address, which the launch has touched.
struct allocation starts_allocation(struct start_tracker *tracker, uint64_t address);
struct value decoded(enum type type, uint64_t bits, enum encoding encoding);
// For a warp reduction, the lane meets the result.
struct meeting meeting_of(const struct tracked *tracked, enum encoding encoding);
// Makes one of the two the step's outcome.
void meeting_choose(struct tracked *tracked, const struct meeting *meeting, unsigned winner);
// The one that the step chose. On a tie, the one that is no starting value.
unsigned meeting_winner(const struct tracked *tracked, const struct meeting *meeting);
// The sources through which a step takes a value out of a reduction, as a set.
unsigned sources_leaving(const struct lane_step *step);

// search.c
enum { MAX_SUSPECTS = 8 };

// A starting value that beat an input, and may have been returned.
struct suspect {
    struct start start;
    tag source;
    uint64_t address; // if it came from memory
    bool natural;     // a sentinel on the side where such a reduction starts
    bool guessed;     // only the look of the inputs says that they are floats
};

struct suspects {
    struct suspect items[MAX_SUSPECTS];
    unsigned count;
    uint8_t *exits; // for each site, the sources through which a starting value left
};

// Also marks the sentinels that the launch stores, since a later reduction may start from them.
struct suspects find_suspects(struct trial *trial, const struct scope *scope);
// The sentinels that the kernel or its arguments hold. Returns how many.
unsigned find_sentinels(const struct kernel *kernel, const struct launch *launch, struct value *sentinels,
                        unsigned room);

// true_identity.c
// A reduction that returned the suspect, and took in only values beyond it.
struct reduction {
    uint64_t inputs; // 0 when there was none
    struct value nearest, farthest;
    struct occurrence displaced; // where the starting value beat an input
    tag source;
};

// Replays the scope so that the suspect loses to every input.
struct changes with_true_identity(struct trial *trial, const struct scope *scope, const struct suspect *suspect,
                                  const uint8_t *exits, struct reduction *reduction);
// Runs the request for a later launch, which may be the reduction's next stage, in the same way.
void replay_with_true_identity(struct trial *trial, const struct chain *chain, struct replay_request request,
                               struct replay *replay);
