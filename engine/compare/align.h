// Finds the pieces of work of two runs that stand for each other, and says of each pair whether it agrees.
#pragma once
#include "engine/compare/recording.h"
#include "ieee/type.h"

enum { RUNS = 2 };

static inline char run_letter(unsigned run)
{
    return run ? 'B' : 'A';
}

enum accord {
    ACCORD_SAME,
    ACCORD_TOLERATED,
    ACCORD_NO_NEWS,  // they only move arrays that differ where other pairs have left them so
    ACCORD_UNKNOWN,  // one of the two has no digest
    ACCORD_DOUBTFUL, // the digests differ, but perhaps only in bytes that the work did not write
    ACCORD_LOOSE,    // they differ, and only the nearness of their values pairs the two
    ACCORD_DIFFERENT
};

struct pair {
    const struct work_record *works[RUNS];
    const struct digest *outputs[RUNS]; // that decide the accord; NULL where none differ, or none is news
    enum accord accord;
    double gap; // the largest of any output, relative to its norm; a NaN when it was not measured
};

enum standing {
    STANDING_ALONE,
    STANDING_ECHOED, // it has no partner, but the other run has all that it wrote
    STANDING_PAIRED
};

struct alignment {
    const struct recording *runs[RUNS];
    LIST(struct pair) pairs;        // in the first run's order
    enum standing *standings[RUNS]; // for each piece of work
};

// Set the runs, and zero the rest.
void align(struct alignment *alignment);
// Makes pairs tolerated, and returns the tolerance at the first that is not, or at the end. 0 stands for half the
// digits of the narrowest type in which the runs have differed so far.
double tolerate(struct alignment *alignment, double tolerance);
void alignment_release(struct alignment *alignment);
// The latest work, shortly before the reader, that left an array with this digest; or NULL.
const struct work_record *writer_of_value(const struct recording *run, const struct work_record *reader,
                                          uint64_t value);

static inline enum standing standing_of(const struct alignment *alignment, unsigned run, const struct work_record *work)
{
    return alignment->standings[run][work - alignment->runs[run]->works.items];
}

// accord.c
bool digests_agree(const struct digest *first, const struct digest *second);
// An estimate of the norm of the difference, as a share of the larger norm; a NaN when either has no sketch of floats.
double gap_between(const struct digest *first, const struct digest *second);
// Whether the two launch kernels of the same names.
bool launch_alike(const struct recording *const runs[RUNS], const struct work_record *const works[RUNS]);
// The output of the second piece of work that stands for this one of the first, or NULL.
const struct digest *counterpart_of(const struct recording *const runs[RUNS],
                                    const struct work_record *const works[RUNS], const struct digest *output);
struct pair pair_of(const struct recording *const runs[RUNS], const struct work_record *first,
                    const struct work_record *second);
// TYPE_NONE for one that is not known, or is no scalar type.
enum type type_of_digest(const struct digest *digest);
