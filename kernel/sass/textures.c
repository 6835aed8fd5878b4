// TEX, TLD, SULD and SUST, with the handle in a uniform register.
#include "kernel/ir/textures.h"
#include "kernel/sass/lowering.h"

#include <string.h>

enum { FIRST_LAYERED = 3, ALL_COMPONENTS = 0xf };

static struct operand register_after(cell first, unsigned count)
{
    return (struct operand){first ? first + count : CELL_ZERO, CELL_ZERO};
}

// The number after the handle would index a bank of them.
static struct texture_place place_of(struct lowering *lowering, struct operand handle, uint32_t number, int geometry,
                                     cell coordinates, bool layer_first)
{
    struct texture_place place = {handle, .axes = (unsigned)MAX(geometry, 0) % FIRST_LAYERED + 1,
                                  .layered = geometry >= FIRST_LAYERED, .whole = true};
    if (number || geometry < 0 || handle.low < FIRST_UNIFORM || coordinates >= FIRST_UNIFORM)
        sass_refuse(lowering, NULL);
    for (unsigned axis = 0; axis < place.axes; axis++)
        place.coordinates[axis] = register_after(coordinates, axis + (place.layered && layer_first));
    if (place.layered)
        place.coordinates[2] = register_after(coordinates, layer_first ? 0 : place.axes);
    return place;
}

// 2D reads as a number, and ARRAY_2D as a name.
static int next_geometry(struct lowering *lowering)
{
    if (sass_next_is(lowering, SASS_NUMBER)) {
        uint32_t axes = next_number(lowering);
        return axes && axes <= FIRST_LAYERED ? (int)axes - 1 : -1;
    }
    char *name = sass_next(lowering, SASS_NAME)->word;
    int geometry = !strcmp(name, "ARRAY_1D") ? FIRST_LAYERED : !strcmp(name, "ARRAY_2D") ? FIRST_LAYERED + 1 : -1;
    *name = 0;
    return geometry;
}

// The second target takes the first two components that are wanted, and the first the rest. Without mipmaps, a level of
// detail changes nothing.
static void lower_fetch(struct lowering *lowering)
{
    cell targets[2];
    targets[1] = sass_target(lowering, SASS_REGISTER);
    targets[0] = sass_target(lowering, SASS_REGISTER);
    cell coordinates = sass_target(lowering, SASS_REGISTER);
    int level = sass_take_one_of(lowering, WORDS("LZ", "LL"));
    if (level > 0)
        sass_target(lowering, SASS_REGISTER);
    struct operand handle = {sass_target(lowering, SASS_REGISTER), CELL_ZERO}, components[4];
    uint32_t number = next_number(lowering);
    struct texture_place place = place_of(lowering, handle, number, next_geometry(lowering), coordinates, true);
    uint32_t wanted = sass_next_is(lowering, SASS_NUMBER) ? next_number(lowering) : ALL_COMPONENTS;
    if (level < 0 || wanted > ALL_COMPONENTS || lowering->refusal) {
        sass_refuse(lowering, NULL);
        return;
    }
    place.whole = lowering->variant;
    texture_fetch(BUILDER(lowering), &place, wanted, components);
    for (unsigned i = 0, given = 0; i < COUNT_OF(components); i++) {
        if (wanted >> i & 1)
            sass_set(lowering, register_after(targets[given / 2], given % 2).low, components[i]);
        given += wanted >> i & 1;
    }
}

static void lower_surface(struct lowering *lowering)
{
    static const enum type types[] = {TYPE_U32, TYPE_U8, TYPE_U16, TYPE_U32, TYPE_U32};
    static const unsigned counts[] = {1, 1, 1, 2, 4};
    enum op op = (enum op)lowering->variant;
    int width = sass_take_one_of(lowering, WORDS("U8", "U16", "64", "128")) + 1;
    int geometry = sass_take_one_of(lowering, WORDS("1D", "2D", "3D", "1D_ARRAY", "2D_ARRAY"));
    enum surface_edge edge = sass_take(lowering, "TRAP")  ? SURFACE_TRAPS
                             : sass_take(lowering, "IGN") ? SURFACE_IGNORES
                                                          : SURFACE_CLAMPS;
    sass_take(lowering, "STRONG");
    sass_take(lowering, "SM");
    cell first = op == OP_LOAD ? sass_target(lowering, SASS_REGISTER) : CELL_ZERO;
    const struct sass_operand *coordinates = sass_next(lowering, SASS_ADDRESS);
    first = op == OP_STORE ? sass_target(lowering, SASS_REGISTER) : first;
    struct operand handle = {sass_target(lowering, SASS_REGISTER), CELL_ZERO}, values[4];
    struct texture_place place = place_of(lowering, handle, next_number(lowering), geometry, coordinates->cell, false);
    if (!sass_take(lowering, "D") || !sass_take(lowering, "BA") || coordinates->number || coordinates->uniform ||
        lowering->refusal) {
        sass_refuse(lowering, NULL);
        return;
    }
    for (unsigned i = 0; i < counts[width]; i++)
        values[i] = register_after(first, i);
    surface_access(BUILDER(lowering), &place, edge, op, types[width], counts[width], values);
    for (unsigned i = 0; i < counts[width] && op == OP_LOAD; i++)
        sass_set(lowering, register_after(first, i).low, values[i]);
}

const struct opcode sass_texture_opcodes[] = {{"TEX", lower_fetch, false},
                                              {"TLD", lower_fetch, true},
                                              {"SULD", lower_surface, OP_LOAD},
                                              {"SUST", lower_surface, OP_STORE},
                                              {0}};
