// Textures and surfaces in the instruction form: loads from an object's description (event/texture.h), arithmetic on
// coordinates, and ordinary accesses.
#pragma once
#include "kernel/ir/builder.h"

struct texture_place {
    struct operand handle, coordinates[3];
    unsigned axes;
    bool layered; // the layer is the last coordinate, whatever `axes` is
    bool whole;   // the coordinates are integers
};

enum surface_edge { SURFACE_TRAPS, SURFACE_CLAMPS, SURFACE_IGNORES };

// Gives the components that `wanted` has a bit for, in new cells.
void texture_fetch(const struct builder *builder, const struct texture_place *place, unsigned wanted,
                   struct operand components[4]);
// Stores `count` values of this type, or loads them into new cells. The first coordinate is in bytes.
void surface_access(const struct builder *builder, const struct texture_place *place, enum surface_edge edge,
                    enum op op, enum type type, unsigned count, struct operand values[4]);
