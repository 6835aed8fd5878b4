// Textures and surfaces, as memory. The guest shows each object's description, and each array's elements row after row,
// at addresses that no GPU has. Replay loads from them, and captures keep them, like any others.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// The top 16 bits of an address. A description lies at its handle times the size of a page.
enum { REGION_TEXTURES = 0x7ff0, REGION_SURFACES, REGION_ARRAYS, REGION_SHIFT = 48 };

enum texture_edge { EDGE_WRAP, EDGE_CLAMP, EDGE_MIRROR, EDGE_BORDER };

struct texture_axis {
    uint32_t size;
    uint16_t edge;   // an enum texture_edge
    uint16_t scaled; // its coordinates run from 0 to 1
};

// How a channel of fewer than 32 bits is read.
enum texel_format { TEXEL_UNSIGNED, TEXEL_SIGNED, TEXEL_FRACTION, TEXEL_SIGNED_FRACTION, TEXEL_HALF };

// Captures store it as it is.
struct texture {
    uint64_t address, pitches[3];
    struct texture_axis axes[3]; // the last is the depth, or the layers
    uint32_t filters, format, channel_bytes, channels;
    uint32_t outside[4], absent[4]; // what a component reads beyond a border, and where it has no channel
};

static inline bool is_description_address(uint64_t address)
{
    return address >> REGION_SHIFT == REGION_TEXTURES || address >> REGION_SHIFT == REGION_SURFACES;
}
