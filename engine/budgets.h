// Every budget, with its reason. Work is counted, not timed, so that the same launches are chosen on any host. It is in
// lane-instructions, of which one core replays about 2^31 in a second.
#pragma once
#include "blame/budgets.h"

#include <stdbool.h>

#define POWER(exponent) (UINT64_C(1) << (exponent))

// How closely a replayed launch is looked at.
enum pace {
    PACE_FULL,
    PACE_FAMILIAR, // its kernel has been looked into before, and only the values that it is handed are new
    PACE_TRACING,  // replay has to economise, and those values are NaNs or infinities
    PACE_ROUTINE,  // nothing calls for more than a short look
    PACE_FLOOD     // it is handed NaNs or infinities of a finding that has been followed long enough
};

// When a kernel should get its scout.
enum scout_need { SCOUT_NOT_YET, SCOUT_SOON, SCOUT_NOW };

// `serial`: the first launch of a single warp, whose long loop is where a sum gets stuck.
struct budgets budgets_at(enum pace pace, bool serial);

// For a kernel with asynchronous operations, one of whose blocks can take all that a search has.
struct budgets budgets_for_products(struct budgets usual);

// For blocks=all.
struct budgets budgets_for_every_block(struct budgets usual);

// Which launches are replayed.
enum {
    FIRST_LAUNCHES = 8,                // of each shape, since most faults show at once; then each power of two
    FRESH_STARTS = 8 * FIRST_LAUNCHES, // for a kernel whose shape keeps changing
    SPARSE_FROM = 1 << 12,             // when replay has to economise, none between a kernel's first and this
    FRUGAL_FIRST = 64 // a replay costs dozens of scouts, so under an overhead budget a screened kernel waits so long
};

// The run's allowance: about a second at the start, and a little more with each launch.
#define OPENING_ALLOWANCE POWER(31)
enum { EARNED_BY_LAUNCH = 1 << 10, THREADS_TO_EARN_ONE = 1 << 8, MOST_EARNED = 1 << 20 };
// What replay's other work weighs.
enum { OBSERVED_STEP = 200, PLANNED_SITE = 1 << 8, WRITTEN_PAGE = 1 << 15, EXAMINED_LAUNCH = 1 << 20 };

// A launch is replayed in full if it costs no more than this. Otherwise it is sampled, and the report counts that.
#define WHOLE_IF_FIRST POWER(28)    // as its kernel's first
#define WHOLE_IF_LATER POWER(25)    // as a later one that no scout screens
#define WHOLE_IF_SCREENED POWER(22) // or that one does
#define WHOLE_IF_CAUSE POWER(29)    // when an event or a marked value calls for it
#define WHOLE_IF_ASKED POWER(40)    // blocks=all
// One block may run this long if it is suspected; so long if not, which is a second or two; or so long when replay has
// to economise. Else it is unchecked.
#define LONGEST_BLOCK POWER(34)
#define LONGEST_QUIET_BLOCK POWER(31)
#define LONGEST_SPARING_BLOCK POWER(25)
// A block of a large product works through many tiles, and every search goes through them again.
#define LONGEST_PRODUCT_BLOCK POWER(29)
#define ENOUGH_PRODUCTS POWER(25) // after which the tiles that it has stored are the launch's sample
enum {
    SAMPLE_BLOCKS = 8,
    WHOLE_THREADS = 1 << 26 // a whole replay keeps a copy of what it stores, and one thread stores a few words
};

// Following one finding's values. After the first, its NaNs and infinities are a flood, which is traced from array to
// array. After the second, its other values no longer force launches to be replayed, and the finding says so.
#define FLOOD_AFTER POWER(31)
#define FOLLOWING_ENDS POWER(33)
enum {
    LEAST_CHARGE = 1 << 22, // since even a tiny replay holds the program up
    COSTLY_TO_FOLLOW = 1 << 24,
    WHOLE_FOLLOWS = 6,        // so many such launches are replayed in full for it
    FOLLOWS_BEFORE_FLOOD = 4, // however many the values are, so that a select a few kernels on is seen to discard them
    FLOOD_MARKS = 1 << 12,    // each launch walks them all
    CATCH_TRIES = 3,          // launches in a flood of a kernel that may be testing for it
    EVENTS_AFTER_CATCH = 256, // what a test has caught is followed to the end of the step, where it may be logged
    SHOWN_LAUNCHES = 1 << 15, // the program waits for the engine in each launch that is shown to it
    FLOOD_WEIGHT = 16         // and in a flood for the GPU too
};

// The replay that plans a scout. It can only add reasons to refuse one, and scout/safety.c does not rely on it.
enum { PLANNING_STEPS = 1 << 19, FEW_THREADS = 1 << 12, MANY_SITES = 1 << 11 };

// Scouts are compiled ahead of need in a program that has shown so many kernels, once the driver has taken longer to
// load one than it does from its cache.
enum { MANY_KERNELS = 8, CACHED_SCOUT_NANOSECONDS = 25000000 };

// The driver compiles a scout at about this rate. One that would take longer than so many seconds waits until the run
// has lasted so many times as long, and its kernel is scanned meanwhile. These two rules alone go by the clock.
enum { SCOUT_BYTES_IN_A_SECOND = 1 << 20, SECONDS_FOR_ANY_SCOUT = 2, RUN_FOR_A_DEAR_SCOUT = 10 };

// Replay stands in for a screen that is missing or partial, in launches that cost no more than WHOLE_IF_SCREENED. It
// has an allowance of its own, which is some two thousand of the smallest.
#define STAND_IN_ALLOWANCE POWER(31)
#define DEAREST_STAND_IN POWER(24) // with its searches. A kernel that takes more would leave nothing for the others

// Each new picture of a kernel's flags costs a replay. After so many, the flags themselves are muted.
enum { FREE_PICTURES = 4, DOUBLINGS_FOR_A_PICTURE = 2 }; // of the count of its launches
// In launches. A picture or flag that replay found harmless rests for longer and longer; one that led to a finding only
// when it keeps coming.
enum { FIRST_PAUSE = 16, PAUSE_GROWTH = 8, LONGEST_PAUSE = 1 << 20, PERSISTENT_WITHIN = 2, GUILTY_REPLAYS = 1000 };
