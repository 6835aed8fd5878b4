// Follows the floats of some blocks in higher precision, along the path that they took as compiled.
#pragma once
#include "blame/digits/depth.h"
#include "blame/digits/tags.h"
#include "blame/digits/tally.h"

// What one site did to the values that it converted to a narrower type.
struct conversions {
    uint64_t count, zeroed, saturated;
    uint64_t pairs, merged;             // of unequal values in a row
    double first, sum, squares, errors; // the sums are of distances from the first, and the last two of squares
    double largest, latest, latest_result;
    struct converted {
        struct writer where;
        double value, other, result; // the second is the neighbour that it merged with
    } a_merged, a_zeroed, a_saturated, a_rounded;
    enum type from, to;
};

// The last store of a float to an element of global memory.
struct output {
    uint64_t address;
    struct value stored;
    struct writer writer;
    struct precise value;
    struct value reference; // an integer's, where the true value converts to another
    bool in_place;          // the launch had loaded the element
    uint64_t old_bits;
    struct wide old_exact;
};

// A way to keep a conversion: it gets (value - shift) * scale, and that is undone afterwards.
struct remedy {
    double shift, scale;
};

// A magnifier at work.
struct witness {
    struct writer where;
    const struct routine *routine; // NULL when the operation is the site's instruction
    uint64_t sources[MAX_SOURCES];
    struct precise result;
};

struct tracker {
    struct shadow shadow;
    struct trial *trial;
    struct tag_names names;
    struct ring *calls;
    struct matrix_factors *factors;
    bool has_products;
    uint32_t results;       // so far
    struct tally *tally;    // or NULL
    struct depth *depth;    // or NULL
    struct table constants; // the kernel's, by their top 32 bits without the sign

    // An experiment sets these.
    const bool *repaired;               // for each site
    const struct chain *repaired_chain; // a conversion in an earlier launch
    const struct remedy *remedy;        // NULL leaves a repaired conversion out
    struct writer wanted;               // the thread whose witness is preferred

    LIST(struct output) outputs;
    struct table output_at;   // 1 + an index, by address
    struct table conversions; // by site
    struct table findings;    // the latest trail of each finding whose values were loaded, by its chain
    struct witness witness;
    bool finished;
    bool left_outputs, left_suspects; // for lack of room; the second had lost their digits
};

void tracker_start(struct tracker *tracker, struct trial *trial, uint64_t steps);
// Replays the first `blocks` of those that the trial replayed. `inputs` is as in struct replay_request.
void tracker_run(struct tracker *tracker, uint64_t blocks, const struct memory *inputs);
void tracker_release(struct tracker *tracker, const char *purpose);
// Whether the tracker has anything to do in this kernel.
bool rounds_floats(const struct kernel *kernel);

// Of a warpgroup's products, only those on tf32 are followed, since they narrow their factors out of the program's
// sight.
static inline bool is_followed_tile(const struct instruction *instruction)
{
    return op_is_tile(instruction->op) && instruction->source_type == TYPE_TF32;
}

// The output at an address, or NULL.
static inline const struct output *output_at(const struct tracker *tracker, uint64_t address)
{
    uintptr_t place = (uintptr_t)table_get(&tracker->output_at, address);
    return place ? &tracker->outputs.items[place - 1] : NULL;
}
