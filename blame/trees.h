// Reductions by an operator that is not associative: a - b, a / b, or a + b * b.
#pragma once
#include "blame/changes.h"

struct tree {
    struct writer where;
    const char *operator_text;
    uint64_t inputs; // 0 when there is none
};

// The outputs of one block that are such a tree, with what a loop over the same inputs gives. The tree has to cross
// between threads and take each input once, and nothing else may compute with its parts, as a transform would.
struct changes with_trees_in_a_row(struct trial *trial, struct tree *first);
