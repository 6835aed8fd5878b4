// tex, suld and sust, on objects.
#include "kernel/ir/textures.h"
#include "kernel/ptx/parser.h"

// Takes the geometry, and reads [handle, {coordinates}]. A layer comes first, and three coordinates are padded to four.
static struct texture_place read_place(struct statement *statement, size_t index, enum type type)
{
    enum { FIRST_LAYERED = 3 };
    int geometry = statement_take_one_of(statement, MODIFIERS("1d", "2d", "3d", "a1d", "a2d"));
    struct texture_place place = {.axes = (unsigned)MAX(geometry, 0) % FIRST_LAYERED + 1,
                                  .layered = geometry >= FIRST_LAYERED,
                                  .whole = type != TYPE_F32};
    struct lexer cursor = statement->operands[index], parts[2], coordinates[4];
    size_t count = 0, wanted = place.axes + place.layered;
    if (geometry < 0 || !lexer_accept(&cursor, "[") || !ptx_split(&cursor, "]", parts, COUNT_OF(parts), &count) ||
        count != COUNT_OF(parts) || !lexer_accept(&parts[1], "{") ||
        !ptx_split(&parts[1], "}", coordinates, COUNT_OF(coordinates), &count) || count != wanted + (wanted == 3)) {
        statement_refuse(statement);
        return place;
    }
    place.handle = statement_read_source(statement, &parts[0], TYPE_U64);
    if (place.layered)
        place.coordinates[2] = statement_read_source(statement, &coordinates[0], TYPE_U32);
    for (unsigned axis = 0; axis < place.axes; axis++)
        place.coordinates[axis] = statement_read_source(statement, &coordinates[axis + place.layered], type);
    return place;
}

// Without mipmaps, a level of detail changes nothing.
static void decode_fetch(struct statement *statement)
{
    lower_expect_operands(statement, statement_take_one_of(statement, MODIFIERS("base", "level")) > 0 ? 3 : 2);
    enum type result = lower_take_type(statement), coordinate = lower_take_type(statement);
    if (!statement_take(statement, "v4") || type_bits(result) != 32 || type_bits(coordinate) != 32 ||
        statement->refusal) {
        statement_refuse(statement);
        return;
    }
    struct texture_place place = read_place(statement, 1, coordinate);
    struct operand components[4];
    texture_fetch(BUILDER(statement), &place, (1U << COUNT_OF(components)) - 1, components);
    ptx_write_fragment(statement, COUNT_OF(components), TYPE_U32, components);
}

static void decode_surface(struct statement *statement)
{
    bool loads = statement_is(statement, "suld");
    int edge = statement_take_one_of(statement, MODIFIERS("trap", "clamp", "zero"));
    unsigned count = 1U << (statement_take_one_of(statement, MODIFIERS("v2", "v4")) + 1);
    statement_take_one_of(statement, MODIFIERS("ca", "cg", "cs", "cv", "wb", "wt"));
    enum type type = lower_take_integer_type(statement);
    if (edge < 0 || !statement_take(statement, "b") || type_bits(type) < 8 || statement->refusal) {
        statement_refuse(statement);
        return;
    }
    struct texture_place place = read_place(statement, loads, TYPE_S32);
    struct operand values[4] = {{0}};
    if (!loads)
        ptx_read_fragment(statement, 1, count, type, values);
    surface_access(BUILDER(statement), &place, (enum surface_edge)edge, loads ? OP_LOAD : OP_STORE, type, count,
                   values);
    if (loads)
        ptx_write_fragment(statement, count, type == TYPE_U64 ? type : TYPE_U32, values);
}

const struct decoder ptx_texture_decoders[] = {
    {"tex", decode_fetch, 0}, {"suld", decode_surface, 2}, {"sust", decode_surface, 2}, {0}};
