// A kernel as a graph of values, with the plumbing between them taken out: moves, signs, and arguments passed in
// local memory. The same source gives nearly the same graph at every optimisation level.
#pragma once
#include "kernel/ir/kernel.h"

// What a site does, apart from its variable operands: a hash of its operation and its constants. 0 is plumbing.
typedef uint32_t label;
enum {
    LABEL_BITS = 18,
    LABEL_COEFFICIENT = 1 << (LABEL_BITS - 1), // it has a constant with too many digits to turn up by chance
    LABEL_CONSTANT = 1 << (LABEL_BITS - 2)     // it has some constant, or is an approximate instruction
};

// The sites that write, or read, each cell.
struct site_index {
    uint32_t *start, *sites;
};

#define EACH_SITE(site, index, name) \
    for (const uint32_t *site = (index).sites + (index).start[name]; site < (index).sites + (index).start[(name) + 1]; \
         site++)

enum { MAX_INPUTS = 2 * MAX_SOURCES };

enum __attribute__((packed)) sign { SIGN_KEPT, SIGN_FLIPPED, SIGN_CLEARED };

struct values {
    const struct kernel *kernel;
    cell *root;       // the cell that each one is a copy of, but for its sign; or itself
    enum sign *signs; // what has happened to that sign
    bool *constant;   // by cell
    bool *varies;     // by root: it depends on the launch, and not only on constants and tables
    uint32_t *stored; // by site: the store whose value a load gets, or NO_SITE
    uint32_t *entry;  // by site: the latest target of a branch, up to it
    label *labels;
    cell *inputs;                       // of all sites, in order
    uint32_t *first_input;              // for each site, and one more
    struct site_index writers, readers; // by root
    struct arena arena;
};

void values_build(struct values *values, const struct kernel *kernel);
void values_release(struct values *values);

// The roots that a site computes from, constants and its guard left out. Returns how many.
static inline unsigned values_inputs(const struct values *values, uint32_t site, cell inputs[MAX_INPUTS])
{
    unsigned count = values->first_input[site + 1] - values->first_input[site];
    for (unsigned i = 0; i < count; i++)
        inputs[i] = values->inputs[values->first_input[site] + i];
    return count;
}

// Machine code keeps many values in one register, and they share a cell when a branch can skip their writes. No writer
// of the root before the site that this returns can have made what `site` reads.
uint32_t values_earliest_writer(const struct values *values, uint32_t site, cell root);
// Whether any of the site's inputs is marked. If so, its results get marked too.
bool values_spread(const struct values *values, uint32_t site, bool *marked);
label values_label(const struct values *values, const struct instruction *instruction);
// When the site multiplies this root by a constant, adds one or compares it with one: its label, with the product of
// their signs. Else 0.
int32_t values_slope(const struct values *values, uint32_t site, cell root);
