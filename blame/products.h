// What there is to say about one element of a matrix product.
#pragma once
#include "blame/trial.h"

// The sum that a warpgroup's products build up in one thread, from its start to its end.
struct product_sum {
    struct wide exact;
    uint64_t terms;
    uint64_t first, last; // the terms, from 1, of the product in which it overflowed
};

// For the first sum that overflows at this part of an OP_TILE. False when it was not followed to its end.
bool follow_product_sum(struct trial *trial, struct writer where, struct product_sum *sum);

// For a launch that has run already. Makes the cluster that stores this value the trial's scope, if it finds one whose
// replay stores the same bits there.
bool replay_tile_of(struct trial *trial, uint64_t address, struct value value);
