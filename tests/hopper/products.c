// wgmma on each type, with random descriptors over an image of random factors.
#include "tests/hopper/cases.h"
#include "tests/support/seeded.h"

#include <string.h>

enum { LIVE_RESULTS = 10000000, ROWS = 64, A_WORDS = 4, LANE_BYTES = 4 * CASE_THREADS };
// In `more`, a word for each thread: A's registers, the sparse places, then the addends.
enum { PLACES = A_WORDS, ADDENDS };

struct product {
    enum type sums, a, b; // TYPE_U32: single bits
    unsigned columns;
    bool sparse, in_registers,
        other_way; // the last turns on what the type has of transposes, a selector and saturation
    int signs[2];
};

static void put_descriptor(uint32_t *words, bool is_long, uint64_t *seed)
{
    unsigned swizzle = seeded_below(seed, 4), unit = swizzle ? 8 : 1, most = is_long ? 3 : 5;
    words[0] = 8 * seeded_below(seed, 16) + (swizzle == 1 || swizzle == 2 ? 2 * seeded_below(seed, 2) : 0);
    words[0] |= unit * (1 + seeded_below(seed, 8 * most / unit)) << 16;
    words[1] = unit * (1 + seeded_below(seed, 8 * most / unit)) | swizzle << 30;
}

// Both descriptors range over the whole image.
static void fill(const struct hopper_case *which, struct case_input *input, uint64_t *seed)
{
    static const enum spread spreads[][2] = {
        {SPREAD_NEAR, SPREAD_NEAR},         {SPREAD_WIDE, SPREAD_WIDE},         {SPREAD_NEAR, SPREAD_WIDE},
        {SPREAD_WIDE, SPREAD_NEAR},         {SPREAD_POWERS, SPREAD_POWERS},     {SPREAD_ZEROS, SPREAD_ZEROS},
        {SPREAD_ALL, SPREAD_ALL},           {SPREAD_TINY, SPREAD_TINY},         {SPREAD_ROOT_OF_TINY, SPREAD_ZEROS},
        {SPREAD_ROOT_OF_TINY, SPREAD_TINY}, {SPREAD_ROOT_OF_HUGE, SPREAD_HUGE}, {SPREAD_SPECIAL, SPREAD_SPECIAL}};
    static const uint8_t pairs[] = {0x4, 0xe, 0x8, 0xc, 0x9, 0xd};
    const struct product *product = which->details;
    const enum spread *spread = spreads[seeded_below(seed, COUNT_OF(spreads))];
    for (size_t side = 0; side < 2; side++)
        put_descriptor(input->words + 2 * side, side && product->columns > 128, seed);
    input->words[4] = seeded_below(seed, 8);
    fill_values(input->image, IMAGE_BYTES, product->b, spread[0], seed);
    fill_values(input->more, (size_t)PLACES * LANE_BYTES, product->a, spread[0], seed);
    for (size_t i = 0; i < 2 * (size_t)LANE_BYTES; i++)
        input->more[(size_t)PLACES * LANE_BYTES + i / 2] |=
            (uint8_t)(pairs[seeded_below(seed, product->a == TYPE_TF32 ? 2 : COUNT_OF(pairs))] << i % 2 * 4);
    fill_values(input->more + (size_t)ADDENDS * LANE_BYTES, which->output, product->sums, spread[1], seed);
}

static const char *name_of(enum type type)
{
    return type == TYPE_U32 ? "b1" : type_facts[type].ptx_name;
}

static const char *opcode_of(struct arena *arena, const struct product *product)
{
    bool bits = product->a == TYPE_U32, saturates = product->other_way && product->sums == TYPE_S32 && !bits;
    return arena_format(arena, "wgmma.mma_async%s.sync.aligned.m64n%uk%u%s.%s.%s.%s%s", product->sparse ? ".sp" : "",
                        product->columns, 256 / (bits ? 1 : type_bits(product->a)) << product->sparse,
                        saturates ? ".satfinite" : "", name_of(product->sums), name_of(product->a), name_of(product->b),
                        bits ? ".and.popc" : "");
}

static const char *operands_of(struct arena *arena, const struct product *product)
{
    const char *text = product->in_registers ? "{%r0, %r1, %r2, %r3}, %d1" : "%d0, %d1";
    if (product->sparse)
        text = arena_format(arena, "%s, %%r4, %d", text, product->other_way && type_size(product->a) > 1);
    text = arena_format(arena, "%s, %%p0", text);
    if (product->sums != TYPE_S32)
        text = arena_format(arena, "%s, %d, %d", text, product->signs[0], product->signs[1]);
    for (unsigned side = product->in_registers; side < 2 && type_size(product->a) == 2; side++)
        text = arena_format(arena, "%s, %d", text, product->other_way);
    return text;
}

static void add_product(struct cases *cases, struct product product, const char *group, size_t share)
{
    struct arena *arena = &cases->arena;
    unsigned results = ROWS * product.columns, output = results * type_size(product.sums);
    const char *loads = "", *sums = "", *stores = "";
    for (unsigned i = 0; i < ADDENDS + output / LANE_BYTES; i++)
        loads = arena_format(arena, "%sld.global.u32 %%%c%u, [%%d2+%zu];\n", loads, i < ADDENDS ? 'r' : 'c',
                             i < ADDENDS ? i : i - ADDENDS, sizeof(struct case_input) + (size_t)i * LANE_BYTES);
    for (unsigned i = 0; i < output / LANE_BYTES; i++) {
        sums = arena_format(arena, "%s%s%%c%u", sums, i ? ", " : "", i);
        stores = arena_format(arena, "%sst.global.u32 [%%d3+%u], %%c%u;\n", stores, i * LANE_BYTES, i);
    }
    const char *opcode = opcode_of(arena, &product), *operands = operands_of(arena, &product);
    const char *body = arena_format(
        arena,
        ".reg .b32 %%c<128>;\nshr.u32 %%r5, %%s, 4;\nadd.u32 %%w0, %%w0, %%r5;\nadd.u32 %%w2, %%w2, %%r5;\n"
        "mov.b64 %%d0, {%%w0, %%w1};\nmov.b64 %%d1, {%%w2, %%w3};\nsetp.ne.u32 %%p0, %%w4, 0;\n"
        "mad.wide.u32 %%d2, %%t, 4, %%in;\nmad.wide.u32 %%d3, %%t, 4, %%out;\n%swgmma.fence.sync.aligned;\n%s {%s}, "
        "%s;\n"
        "wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;\n%s",
        loads, opcode, sums, operands, stores);
    LIST_ADD(cases->list, (struct hopper_case){arena_format(arena, "%s %s", opcode, operands), group, body, 0,
                                               ADDENDS * LANE_BYTES + output, output, type_size(product.sums),
                                               (unsigned)(LIVE_RESULTS / share / results + 1), fill,
                                               arena_copy(arena, &product, sizeof product)});
}

void add_products(struct cases *cases)
{
    // The sums, the factors, and a second type that B may have.
    static const enum type types[][3] = {
        {TYPE_F32, TYPE_F16, TYPE_F16},   {TYPE_F16, TYPE_F16, TYPE_F16},   {TYPE_F32, TYPE_BF16, TYPE_BF16},
        {TYPE_F32, TYPE_TF32, TYPE_TF32}, {TYPE_F32, TYPE_E4M3, TYPE_E5M2}, {TYPE_F32, TYPE_E5M2, TYPE_E4M3},
        {TYPE_F16, TYPE_E4M3, TYPE_E5M2}, {TYPE_F16, TYPE_E5M2, TYPE_E4M3}, {TYPE_S32, TYPE_S8, TYPE_U8},
        {TYPE_S32, TYPE_U8, TYPE_S8},     {TYPE_S32, TYPE_U32, TYPE_U32}};
    static const struct product forms[] = {
        {.columns = 256, .signs = {1, 1}},
        {.columns = 96, .other_way = true, .signs = {-1, 1}},
        {.columns = 112, .in_registers = true, .signs = {1, -1}},
        {.columns = 64, .sparse = true, .signs = {1, 1}},
        {.columns = 80, .sparse = true, .in_registers = true, .other_way = true, .signs = {-1, 1}}};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const char *group =
            arena_format(&cases->arena, "wgmma of %s into %s", name_of(types[i][1]), name_of(types[i][0]));
        size_t count = types[i][1] == TYPE_U32 ? 3 : COUNT_OF(forms);
        for (size_t k = 0; k < count; k++) {
            struct product product = forms[k];
            product.sums = types[i][0];
            product.a = types[i][1];
            product.b = types[i][1 + product.in_registers];
            add_product(cases, product, group, count);
        }
    }
}
