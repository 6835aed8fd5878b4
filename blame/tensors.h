// What a framework's tensors add: the elements that a finding changed, and the bounds of arrays in a pool.
#pragma once
#include "blame/judge.h"

// Where a finding's first values lie in the tensor that their operator returned.
struct tensor_view {
    const char *dtype;
    unsigned rank;
    uint64_t count; // of elements that are known to be bad
    uint64_t event; // in which the framework told of it
    struct axis {
        uint64_t size;
        uint64_t first;           // the index of the first bad element, in the tensor's own order
        uint64_t lowest, highest; // over all of them
        uint64_t bins[GRID_BINS]; // MIN(size, GRID_BINS) even ones
    } axes[];
};

// Spreads a value over what seems to be an array, which the operator's results may later show to be shorter.
void map_spread_loosely(struct memory_map *map, const struct launch *launch, struct spread spread);
// The element at an address, if that is still of the tensor which this operation returned; or NULL.
const struct tensor_view *map_element_at(const struct memory_map *map, struct archive *archive, uint64_t operation,
                                         uint64_t address);
void map_take_tensor(struct memory_map *map, struct judge *judge, const struct tensor *tensor);
