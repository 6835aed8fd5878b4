// The pointers among a graph's kernel arguments, behind which a graph that runs as it is can be scanned.
#pragma once
#include "cupti/graph_copy.h"

enum { GRAPH_POINTERS = 256 };

// A zeroed struct is empty. Pointers beyond its room are left out.
struct graph_pointers {
    size_t count;
    uint64_t words[GRAPH_POINTERS];
};

// The copy may be NULL.
void graph_pointers_find(struct graph_pointers *pointers, const struct graph_copy *copy);
void graph_pointers_add(struct graph_pointers *pointers, const uint64_t *words, size_t count);
