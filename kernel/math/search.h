// Follows one suspected call of a math function through a kernel's values.
//
// A site with a function's key coefficient suggests a call. The arguments are those of its ancestors whose readers
// look most like the function's. The call is then what lies between the arguments and the key, and whatever else is
// computed from these alone and has a label that the function has left. It counts if few labels are missing.
#pragma once
#include "base/table.h"
#include "kernel/math/table.h"

// How many sites with one label a function has, and how many of them the members have taken.
struct stock {
    unsigned always, most, used;
    unsigned reads, only; // a bit for each argument
};

struct shape {
    const struct routine_shape *row;
    struct table stock; // by label
    struct shape *same_key;
};

struct candidate {
    struct shape *shape;
    uint32_t key;
    int score;
    struct operand arguments[2];
};

struct member {
    uint32_t site;
    struct stock *stock; // that it used, or NULL
};

// An argument of a call that has been found.
struct passed {
    uint32_t before; // the site at which it is read
    uint32_t routine;
    unsigned argument;
    enum sign sign;
    struct operand value;
};

struct search {
    struct kernel *kernel;
    struct values values;
    struct arena arena;
    struct shape *shape;
    struct operand arguments[2]; // roots; a float has its cell in `high` too
    bool may_skip;               // the pull under way may take one site that does not fit
    uint32_t pulled;             // the site that it started from
    uint32_t first, end;         // the sites within reach
    uint64_t effort;             // about the number of sites looked at so far
    bool *derived;               // by root: computed from the arguments
    bool *inside;                // by site
    bool *seen;                  // by root; all false between uses
    LIST(struct member) members;
    LIST(struct passed) passed;
};

// Fills in the candidate's best arguments and their score, which stays 0 when the key starts no such call.
void search_weigh(struct search *search, struct candidate *best);
// Leaves the call's sites as the members, and returns its score.
int search_follow(struct search *search, const struct candidate *candidate);
void search_admit(struct search *search, uint32_t site, struct stock *stock);
// Whether a member writes this root.
bool search_made(const struct search *search, cell root);

// edges.c
// Gives back to the program what the members hold of its arithmetic.
void search_trim_edges(struct search *search, struct candidate *candidate);

// arguments.c
// For the call whose sites are the members.
void search_note_arguments(struct search *search, uint32_t routine);
// Adds the sites that read all the noted arguments, which ends the search.
void search_mark_arguments(struct search *search);
