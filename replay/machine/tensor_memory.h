// A block's tensor memory: what its loads, stores, copies and products share.
#pragma once
#include "replay/machine/tile.h"

// It is kept column by column. Observers see this number's bytes as the address.
static inline uint32_t tensor_word(uint32_t lane, uint32_t column)
{
    return column * TENSOR_LANES + lane;
}

// The block's TENSOR_LANES * TENSOR_COLUMNS words, which start as zeros.
uint32_t *tensor_contents(struct block *block);
// These are false, or NULL, when they end the replay.
bool tensor_refuse(struct block *block, uint32_t lane, const char *problem);
// Whether the block has allocated these columns.
bool tensor_holds(struct block *block, uint32_t lane, uint32_t first, uint32_t count);
// The even and the odd block of its pair; or without one, the block and NULL.
bool tensor_blocks(struct block *block, uint32_t lane, bool in_pair, struct block *blocks[2]);
// A shared memory descriptor, in any block. The caller has set `transposed`.
bool tensor_read_layout(struct block *block, uint32_t lane, uint64_t descriptor, struct tile_layout *layout);
