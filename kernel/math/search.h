// Follows one suspected call of a math function through a kernel's values.
//
// A site with a function's key coefficient suggests a call. A call is all that lies between its arguments and its
// result, with the conditions that steer it. So the search tries the key's ancestors as arguments and its descendants
// as the result, and takes those between which the labels are most like the function's. It counts if few are missing.
#pragma once
#include "base/table.h"
#include "kernel/math/table.h"

// Code that is spread wider stays single instructions, like that of any function that the tables lack: it is replayed
// exactly, and checked site by site.
enum { REACH = 3072 }; // sites on either side of the key

// The score of a call that counts only where no other has its key.
enum { LAST_RESORT = 1 };

// How many sites with one label a function has, and how many of them the members have taken.
struct stock {
    label label;
    unsigned always, most, used;
    unsigned reads, only; // a bit for each argument
    int polarity;         // that it has for the argument which it reads; or 0
    bool ends;            // it may make the result
};

struct shape {
    const struct routine_shape *row;
    struct table stock; // by label
    struct shape *same_key;
};

// A double is known by its high word, which is the one that integer code looks at. Any other type has only that.
struct pair {
    const struct node *low, *high; // either may be NULL
};

struct candidate {
    struct shape *shape;
    uint32_t key;
    int score;
    size_t size;              // its members
    uint32_t last;            // of those that the result is computed from
    struct pair arguments[2]; // a constant has no nodes
};

struct member {
    uint32_t site;
    struct stock *stock; // that it used, or NULL
    unsigned constant;   // the source that stands for a constant argument, or MAX_SOURCES
};

// An argument of a call that has been found.
struct passed {
    uint32_t before; // the site at which it is read
    uint32_t routine;
    unsigned argument;
    enum sign sign;
    struct operand value;
    struct location location; // of the call
};

// What is known of a site while one candidate is followed.
struct standing {
    uint8_t from;     // a bit for each argument that it is computed from
    uint8_t repeats;  // or that it is, once more
    uint8_t strays;   // the fewest sites on the way from one that the function does not have
    bool waits;       // it reads such a site or an argument, and has not been looked at
    bool makes_again; // it computes an argument once more, as part of its own work
    bool follows_result;
    bool follows_key, foreign; // the second: it also reads a value of the program's
};

struct search {
    struct kernel *kernel;
    struct values values;
    struct arena arena;
    struct candidate call;     // that is being followed
    uint32_t first, end;       // the sites within reach
    uint64_t effort;           // about the number of sites looked at so far
    struct standing *standing; // by site
    bool *inside;              // by site
    bool *makes_argument;      // by site: of some suspected call
    LIST(uint32_t) touched;    // the sites that have a standing, in order
    LIST(struct member) members;
    size_t feeding; // the first so many members, from which the result is computed
    LIST(struct passed) passed;
};

// members.c
void search_look_at(struct search *search, const struct candidate *candidate);
// NULL when the function has no site with that label.
struct stock *search_stock(const struct search *search, uint32_t site);
// It takes from the stock if it can.
void search_admit(struct search *search, uint32_t site);
void search_admit_as(struct search *search, struct member member);
// Leaves so many members.
void search_retreat(struct search *search, size_t count);
// A bit for each argument that this write of the node's cell is.
unsigned search_passes(const struct search *search, const struct node *node, uint32_t writer);
unsigned search_reads_arguments(const struct search *search, uint32_t site);
// Whether the members have a step of the program's in their midst.
bool search_mixes(const struct search *search);
// How well the members fit the function. `counts` tells whether they are a call of it.
int search_score(const struct search *search, bool *counts);

// search.c
// Leaves the call's sites as the members, and returns its score, which is 0 when there is no such call.
int search_follow(struct search *search, const struct candidate *candidate);

// guesses.c
// Fills in the candidate's best arguments and their score, which stays 0 when the key starts no such call.
void search_weigh(struct search *search, struct candidate *best);

// arguments.c
// For the call whose sites are the members.
void search_note_arguments(struct search *search, uint32_t routine);
// Adds the sites that read all the noted arguments, which ends the search.
void search_mark_arguments(struct search *search);
