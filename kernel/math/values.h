// A kernel as a graph of values, with the plumbing between them taken out: moves, signs, and arguments passed in
// local memory. The same source gives nearly the same graph at every optimisation level.
#pragma once
#include "kernel/ir/passes.h"

// What a site does, apart from its variable operands: a hash of its operation and its constants. 0 is plumbing.
typedef uint32_t label;
enum {
    LABEL_BITS = 18,
    LABEL_COEFFICIENT = 1 << (LABEL_BITS - 1), // it has a constant with too many digits to turn up by chance
    LABEL_CONSTANT = 1 << (LABEL_BITS - 2)     // it has some constant, or is an approximate instruction
};

enum __attribute__((packed)) sign { SIGN_KEPT, SIGN_FLIPPED, SIGN_CLEARED };

// What a cell holds where these sites are the ones that may have written it last. A constant has none.
struct node {
    cell cell;
    uint32_t writer_count;
    const uint32_t *writers; // in order
    bool is_constant;
    uint32_t bits; // of a constant
};

struct read {
    const struct node *node; // never NULL. Equal values have the same one
    enum sign sign;
};

// A site's reads are in the order of cell_at(): the guard, then the halves of each source.
enum { READ_GUARD, FIRST_INPUT };

struct values {
    const struct kernel *kernel;
    struct read (*reads)[READ_CELLS];
    bool *varies;     // by site: it depends on the launch, and not only on constants and tables
    uint32_t *stored; // by site: the store whose value a load gets, or NO_SITE
    label *labels;
    uint32_t *first_reader, *readers; // of each site's results, in order
    struct arena arena;
};

#define EACH_WRITER(site, node) \
    for (const uint32_t *site = (node)->writers; site && site < (node)->writers + (node)->writer_count; site++)
#define EACH_READER(site, values, writer) \
    for (const uint32_t *site = (values)->readers + (values)->first_reader[writer]; \
         site < (values)->readers + (values)->first_reader[(writer) + 1]; site++)
// What a site computes from: its guard is left out.
#define EACH_INPUT(read, values, site) \
    for (const struct read *read = (values)->reads[site] + FIRST_INPUT; read < (values)->reads[site] + READ_CELLS; \
         read++)

// The kernel's blocks must be marked.
void values_build(struct values *values, const struct kernel *kernel);
void values_release(struct values *values);

static inline const struct read *values_source(const struct values *values, uint32_t site, unsigned source, bool high)
{
    return &values->reads[site][FIRST_INPUT + 2 * source + high];
}

// Whether the site only hands on its first source, but for the sign.
bool values_copies(const struct values *values, uint32_t site);
// Whether any site that may have made the value is marked.
bool values_any_writer(const struct node *node, const bool *marked);
// Whether any of the site's inputs is.
bool values_any_input(const struct values *values, uint32_t site, const bool *marked);

// labels.c
void values_label_sites(struct values *values);
// As if the site were a `op`, and its source `variable` were no constant. That may be MAX_SOURCES.
label values_label(const struct values *values, uint32_t site, enum op op, unsigned variable);
// False for a variable.
bool values_constant(const struct values *values, uint32_t site, unsigned source, uint64_t *bits);
// 1 or -1, and the other one when the program negates this value. 0 when the site would not show that.
int values_polarity(const struct values *values, uint32_t site, const struct node *node);
