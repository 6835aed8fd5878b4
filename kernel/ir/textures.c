#include "kernel/ir/textures.h"

#include "event/byte_set.h"
#include "event/texture.h"

#include <stddef.h>

static const struct operand none = {CELL_ZERO, CELL_ZERO};
static const uint32_t ONE = 0x3f800000;

struct object {
    const struct builder *builder;
    struct operand description;
};

#define VALUE(object, ...) build_value((object).builder, OPERATION(__VA_ARGS__))
#define HOLDS(object, ...) build_value((object).builder, COMPARISON(__VA_ARGS__))
#define NUMBER(object, bits) build_constant((object).builder, bits)
// An element of a field of the description.
#define FIELD(object, type, name, index) \
    load(object, type, (object).description, offsetof(struct texture, name) + (size_t)(index)*type_size(type))

static struct operand load(struct object object, enum type type, struct operand address, size_t offset)
{
    return build_value(
        object.builder,
        (struct instruction){
            .op = OP_LOAD, .type = type, .space = SPACE_GLOBAL, .sources = {address}, .immediate = (int64_t)offset});
}

static struct operand widened(struct operand word)
{
    return (struct operand){word.low, CELL_ZERO};
}

static struct object object_of(const struct builder *builder, struct operand handle, uint64_t region)
{
    struct object object = {.builder = builder};
    builder->kernel->has_textures = true;
    object.description = VALUE(object, MULTIPLY_ADD, TYPE_U64, widened(handle), NUMBER(object, PAGE_BYTES),
                               NUMBER(object, region << REGION_SHIFT));
    return object;
}

// The object for those of the running lanes where the predicate holds. What they compute is undefined in the others.
static struct object only_where(struct object object, struct operand predicate, struct builder *narrower)
{
    struct operand guard = {object.builder->guard, CELL_ZERO};
    bool negated = object.builder->guard_negated;
    *narrower = *object.builder;
    narrower->guard = CELL_ZERO;
    narrower->guard_negated = false;
    object.builder = narrower;
    if (guard.low)
        predicate = VALUE(object, SELECT, TYPE_PRED, negated ? none : predicate, negated ? predicate : none, guard);
    narrower->guard = predicate.low;
    return object;
}

// Where an element is, and whether it is there at all.
struct element {
    struct operand address, inside;
};

static struct element first_element(struct object object)
{
    return (struct element){FIELD(object, TYPE_U64, address, 0), NUMBER(object, 1)};
}

static struct element step_along(struct object object, struct element element, struct operand index,
                                 struct operand pitch)
{
    struct operand inside = HOLDS(object, RELATION_GREATER | RELATION_EQUAL, TYPE_S32, index, none);
    return (struct element){VALUE(object, MULTIPLY_ADD, TYPE_U64, widened(index), pitch, element.address),
                            VALUE(object, AND, TYPE_PRED, element.inside, inside)};
}

static struct operand on_axis(struct object object, struct operand coordinate, struct operand axis,
                              enum texel_place place)
{
    struct instruction instruction = OPERATION(TEXEL_PLACE, TYPE_U32, coordinate, axis);
    instruction.mode = (uint8_t)place;
    return build_value(object.builder, instruction);
}

static struct element step_by(struct object object, struct element element, const struct texture_place *place,
                              unsigned axis, enum texel_place how)
{
    struct operand index = on_axis(object, place->coordinates[axis], FIELD(object, TYPE_U64, axes, axis), how);
    return step_along(object, element, index, FIELD(object, TYPE_U64, pitches, axis));
}

static struct operand narrow_channel(struct object object, struct operand address, struct operand bytes)
{
    struct builder of_bytes, of_pairs, of_halves;
    struct operand is_byte = HOLDS(object, RELATION_EQUAL, TYPE_U32, bytes, NUMBER(object, 1));
    struct operand is_pair = HOLDS(object, RELATION_EQUAL, TYPE_U32, bytes, NUMBER(object, 2));
    struct operand byte = load(only_where(object, is_byte, &of_bytes), TYPE_U8, address, 0);
    struct operand pair = load(only_where(object, is_pair, &of_pairs), TYPE_U16, address, 0);
    struct operand format = FIELD(object, TYPE_U32, format, 0);
    struct operand is_half = HOLDS(object, RELATION_EQUAL, TYPE_U32, format, NUMBER(object, TEXEL_HALF));
    struct operand half = build_value(
        only_where(object, is_half, &of_halves).builder,
        (struct instruction){.op = OP_CONVERT, .type = TYPE_F32, .source_type = TYPE_F16, .sources = {pair}});
    struct operand bits = VALUE(object, SELECT, TYPE_U32, byte, pair, is_byte);
    return VALUE(object, SELECT, TYPE_U32, half, VALUE(object, TEXEL_VALUE, TYPE_U32, bits, format, bytes), is_half);
}

static struct operand component_of(struct object object, struct element element, unsigned component)
{
    struct builder of_present, of_words, of_narrower;
    struct operand number = NUMBER(object, component), bytes = FIELD(object, TYPE_U32, channel_bytes, 0);
    struct operand exists = HOLDS(object, RELATION_LESS, TYPE_U32, number, FIELD(object, TYPE_U32, channels, 0));
    struct operand otherwise = VALUE(object, SELECT, TYPE_U32, FIELD(object, TYPE_U32, absent, component),
                                     FIELD(object, TYPE_U32, outside, component), element.inside);
    struct operand is_present = VALUE(object, AND, TYPE_PRED, exists, element.inside);
    struct object present = only_where(object, is_present, &of_present);
    struct operand address = VALUE(present, MULTIPLY_ADD, TYPE_U64, widened(bytes), number, element.address);
    struct operand is_word = HOLDS(present, RELATION_EQUAL, TYPE_U32, bytes, NUMBER(object, sizeof(uint32_t)));
    struct operand is_narrow = VALUE(present, XOR, TYPE_PRED, is_word, NUMBER(object, 1));
    struct operand word = load(only_where(present, is_word, &of_words), TYPE_U32, address, 0);
    struct operand narrow = narrow_channel(only_where(present, is_narrow, &of_narrower), address, bytes);
    return VALUE(object, SELECT, TYPE_U32, VALUE(present, SELECT, TYPE_U32, word, narrow, is_word), otherwise,
                 is_present);
}

static void read_element(struct object object, struct element element, unsigned wanted, struct operand components[4])
{
    for (unsigned i = 0; i < 4; i++)
        components[i] = wanted >> i & 1 ? component_of(object, element, i) : none;
}

// Between the elements on both sides, along the first `axes` axes.
static void blend(struct object object, struct element element, // NOLINT(misc-no-recursion): one level for each axis
                  const struct texture_place *place, unsigned axes, unsigned wanted, struct operand components[4])
{
    if (!axes) {
        read_element(object, element, wanted, components);
        return;
    }
    unsigned axis = axes - 1;
    struct operand above[4];
    blend(object, step_by(object, element, place, axis, TEXEL_BELOW), place, axis, wanted, components);
    blend(object, step_by(object, element, place, axis, TEXEL_ABOVE), place, axis, wanted, above);
    struct operand weight =
        on_axis(object, place->coordinates[axis], FIELD(object, TYPE_U64, axes, axis), TEXEL_WEIGHT);
    struct operand rest = VALUE(object, SUBTRACT, TYPE_F32, NUMBER(object, ONE), weight);
    for (unsigned i = 0; i < 4; i++)
        if (wanted >> i & 1)
            components[i] = VALUE(object, ADD, TYPE_F32, VALUE(object, MULTIPLY, TYPE_F32, components[i], rest),
                                  VALUE(object, MULTIPLY, TYPE_F32, above[i], weight));
}

void texture_fetch(const struct builder *builder, const struct texture_place *place, unsigned wanted,
                   struct operand components[4])
{
    struct builder of_filtered, of_nearest;
    struct object object = object_of(builder, place->handle, REGION_TEXTURES);
    struct element start = first_element(object);
    start = place->layered ? step_by(object, start, place, 2, TEXEL_LAYER) : start;
    struct operand filters = place->whole ? none : FIELD(object, TYPE_U32, filters, 0), blended[4];
    struct operand is_nearest = HOLDS(object, RELATION_EQUAL, TYPE_U32, filters, none);
    struct object nearest = only_where(object, is_nearest, &of_nearest);
    struct element element = start;
    for (unsigned axis = 0; axis < place->axes; axis++)
        element = step_by(nearest, element, place, axis, place->whole ? TEXEL_WHOLE : TEXEL_NEAREST);
    read_element(nearest, element, wanted, components);
    if (place->whole)
        return;
    struct operand is_filtered = HOLDS(object, RELATION_GREATER, TYPE_U32, filters, none);
    blend(only_where(object, is_filtered, &of_filtered), start, place, place->axes, wanted, blended);
    for (unsigned i = 0; i < 4; i++)
        if (wanted >> i & 1)
            components[i] = VALUE(object, SELECT, TYPE_U32, components[i], blended[i], is_nearest);
}

static struct element surface_element(struct object object, const struct texture_place *place, enum surface_edge edge,
                                      unsigned size)
{
    struct element element = first_element(object);
    for (unsigned axis = 0; axis < 3; axis++) {
        if (axis >= place->axes && !(place->layered && axis == 2))
            continue;
        struct operand extent = widened(FIELD(object, TYPE_U64, axes, axis)), index = place->coordinates[axis];
        struct operand pitch = axis ? FIELD(object, TYPE_U64, pitches, axis) : NUMBER(object, size);
        // The first axis counts in accesses, and its low bits are ignored.
        if (!axis) {
            struct operand shift = NUMBER(object, (unsigned)__builtin_ctz(size));
            extent = VALUE(object, SHIFT_RIGHT, TYPE_U32, widened(FIELD(object, TYPE_U64, pitches, 1)), shift);
            index = VALUE(object, SHIFT_RIGHT, TYPE_S32, index, shift);
        }
        if (edge == SURFACE_CLAMPS)
            index = VALUE(object, MAXIMUM, TYPE_S32, index, none);
        element =
            step_along(object, element,
                       on_axis(object, index, extent, edge == SURFACE_CLAMPS ? TEXEL_LAYER : TEXEL_BOUNDED), pitch);
    }
    return element;
}

void surface_access(const struct builder *builder, const struct texture_place *place, enum surface_edge edge,
                    enum op op, enum type type, unsigned count, struct operand values[4])
{
    struct builder of_inside;
    struct object object = object_of(builder, place->handle, REGION_SURFACES);
    struct element element = surface_element(object, place, edge, count * type_size(type));
    struct object accessing = edge == SURFACE_IGNORES ? only_where(object, element.inside, &of_inside) : object;
    struct operand address = VALUE(object, SELECT, TYPE_U64, element.address, none, element.inside);
    for (size_t i = 0; i < count; i++) {
        if (op == OP_LOAD)
            values[i] = VALUE(object, SELECT, type == TYPE_U64 ? type : TYPE_U32,
                              load(accessing, type, address, i * type_size(type)), none, element.inside);
        else
            build_instruction(accessing.builder, (struct instruction){.op = OP_STORE,
                                                                      .type = type,
                                                                      .space = SPACE_GLOBAL,
                                                                      .sources = {address, values[i]},
                                                                      .immediate = (int64_t)(i * type_size(type))});
    }
}
