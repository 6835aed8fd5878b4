// Bulk copies between the image and a tensor, which starts the output. The image ends it.
#include "tests/hopper/cases.h"
#include "tests/support/seeded.h"

#include <string.h>

enum { TENSOR_BYTES = 16 << 10, RUN_BYTES = 4096, LIVE_BLOCKS = 32 };
// In `words`. The coordinates come first.
enum { OFFSETS = MAP_RANKS, PLACE = OFFSETS + 3, BYTES };

struct copy {
    unsigned rank; // 0 for a run of bytes
    bool im2col, loads;
    enum map_type type; // MAP_TYPES for any
};

static const enum type element_types[MAP_TYPES] = {TYPE_U8,  TYPE_U16, TYPE_U32, TYPE_S32, TYPE_U64,
                                                   TYPE_S64, TYPE_F16, TYPE_F32, TYPE_F64, TYPE_BF16,
                                                   TYPE_F32, TYPE_F32, TYPE_F32};

static void choose_box(const struct copy *copy, const struct map_request *map, uint32_t *words, uint64_t *seed)
{
    unsigned element = map_element_size(map->type), before = copy->loads && !copy->im2col;
    words[0] = (seeded_below(seed, (unsigned)(map->sizes[0] * element + 15) / 16 + before) - before) * (16 / element);
    words[BYTES] = map->box[0] * element;
    for (unsigned axis = 1; axis < copy->rank; axis++) {
        bool is_pixel = copy->im2col && axis + 1 < copy->rank;
        int first = is_pixel ? map->lower[axis - 1] : -(int)before,
            end = (int)map->sizes[axis] + (is_pixel ? map->upper[axis - 1] : 0);
        words[axis] = (uint32_t)first + seeded_below(seed, (unsigned)(end - first));
        words[OFFSETS + (axis - 1) % 3] += is_pixel ? seeded_below(seed, 3) : 0;
        words[BYTES] *= copy->im2col ? map->box[axis] : (map->box[axis] - 1) / map->steps[axis] + 1;
    }
}

static void fill(const struct hopper_case *which, struct case_input *input, uint64_t *seed)
{
    static const enum spread spreads[] = {SPREAD_NEAR, SPREAD_SPECIAL, SPREAD_TINY, SPREAD_HUGE};
    const struct copy *copy = which->details;
    enum map_type type = copy->type == MAP_TYPES ? (enum map_type)seeded_below(seed, MAP_TYPES) : copy->type;
    enum spread spread = spreads[seeded_below(seed, COUNT_OF(spreads))];
    fill_values(input->image, IMAGE_BYTES, element_types[type], spread, seed);
    fill_values(input->more, TENSOR_BYTES, element_types[type], spread, seed);
    input->words[PLACE] = (copy->rank ? 128 : 16) * seeded_below(seed, 16);
    input->words[BYTES] = 16 * (1 + seeded_below(seed, RUN_BYTES / 16));
    if (!copy->rank)
        return;
    struct map_request map = random_map(copy->rank, copy->im2col, copy->loads, type, TENSOR_BYTES, seed);
    map_encode(&map, input->map);
    choose_box(copy, &map, input->words, seed);
}

static const char *operands_of(struct arena *arena, struct copy copy)
{
    static const char *const offsets[] = {"", "", "", ", {%h0}", ", {%h0, %h1}", ", {%h0, %h1, %h2}"};
    const char *tensor = copy.rank
                             ? arena_format(arena, "[%%d0, {%.*s}]", 5 * (int)copy.rank - 2, "%w0, %w1, %w2, %w3, %w4")
                             : "[%out+32]";
    const char *size = copy.rank ? "" : ", %w9";
    return copy.loads
               ? arena_format(arena, "[%%r0], %s%s, [%%bar]%s", tensor, size, offsets[copy.im2col ? copy.rank : 0])
               : arena_format(arena, "%s, [%%r0]%s", tensor, size);
}

// The kernel puts the tensor's address into its map, as libraries do.
static void add_copy(struct cases *cases, struct copy copy, const char *opcode, const char *remark)
{
    struct arena *arena = &cases->arena;
    const char *body = arena_format(
        arena,
        "add.u64 %%d1, %%in, %zu;\n%ssetp.ne.u32 %%p0, %%t, 0;\n@%%p0 bra copied;\n"
        "add.u64 %%d0, %%in, %zu;\nst.global.u64 [%%d0], %%out;\ncvta.global.u64 %%d0, %%d0;\n"
        "fence.proxy.tensormap::generic.release.gpu;\nfence.proxy.tensormap::generic.acquire.gpu [%%d0], 128;\n"
        "cvt.u16.u32 %%h0, %%w5;\ncvt.u16.u32 %%h1, %%w6;\ncvt.u16.u32 %%h2, %%w7;\nadd.u32 %%r0, %%s, %%w8;\n"
        "mbarrier.init.shared.b64 [%%bar], 1;\nfence.proxy.async;\nmbarrier.arrive.expect_tx.shared.b64 _, [%%bar], "
        "%s;\n"
        "%s %s;\ncp.async.bulk.commit_group;\ncp.async.bulk.wait_group 0;\n%s@!%%p1 st.shared.u32 [%%s], 0;\n"
        "copied:\nbar.sync 0;\nadd.u64 %%d1, %%out, %d;\n%s",
        sizeof(struct case_input), case_copy(arena, "global", "%out", "global", "%d1", TENSOR_BYTES),
        offsetof(struct case_input, map), copy.loads ? "%w9" : "0", opcode, operands_of(arena, copy), case_wait,
        TENSOR_BYTES, case_copy(arena, "global", "%d1", "shared", "%s", IMAGE_BYTES));
    LIST_ADD(cases->list, (struct hopper_case){arena_format(arena, "%s%s", opcode, remark), "bulk copies", body, 0,
                                               TENSOR_BYTES, TENSOR_BYTES + IMAGE_BYTES, 4, LIVE_BLOCKS, fill,
                                               arena_copy(arena, &copy, sizeof copy)});
}

static void add_reductions(struct cases *cases)
{
    enum {
        WORDS = 1 << MAP_U32 | 1 << MAP_S32,
        HALVES = 1 << MAP_F16 | 1 << MAP_BF16,
        BITS = 1 << MAP_U32 | 1 << MAP_U64
    };
    static const struct {
        const char *name;
        unsigned types;
    } rows[] = {{"add", WORDS | HALVES | 1 << MAP_U64 | 1 << MAP_F32 | 1 << MAP_F64 | 1 << MAP_F32_FTZ},
                {"min", WORDS | HALVES | 1 << MAP_U64 | 1 << MAP_S64},
                {"max", WORDS | HALVES},
                {"inc", 1 << MAP_U32},
                {"dec", 1 << MAP_U32},
                {"and", BITS},
                {"or", BITS},
                {"xor", BITS}};
    struct arena *arena = &cases->arena;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        for (enum map_type type = 0; type < MAP_TYPES; type++) {
            if (!(rows[i].types >> type & 1))
                continue;
            const char *name = type_facts[element_types[type]].ptx_name;
            const char *suffix = rows[i].types == BITS      ? arena_format(arena, "b%s", name + 1)
                                 : !i && HALVES >> type & 1 ? arena_format(arena, "noftz.%s", name)
                                                            : name;
            if (type != MAP_F32_FTZ)
                add_copy(cases, (struct copy){.type = type},
                         arena_format(arena, "cp.reduce.async.bulk.global.shared::cta.bulk_group.%s.%s", rows[i].name,
                                      suffix),
                         "");
            add_copy(
                cases, (struct copy){2, .type = type},
                arena_format(arena, "cp.reduce.async.bulk.tensor.2d.global.shared::cta.%s.bulk_group", rows[i].name),
                arena_format(arena, " of %s%s", name, type == MAP_F32_FTZ ? ", flushed" : ""));
        }
}

void add_copies(struct cases *cases)
{
    static const char *const ends[] = {"global.shared::cta%s.bulk_group",
                                       "shared::cluster.global%s.mbarrier::complete_tx::bytes"};
    struct arena *arena = &cases->arena;
    for (unsigned loads = 0; loads < 2; loads++)
        for (unsigned rank = 0; rank <= MAP_RANKS; rank++)
            for (unsigned im2col = 0; im2col <= (rank >= 3); im2col++) {
                const char *end = arena_format(arena, ends[loads],
                                               !im2col ? ""
                                               : loads ? ".im2col"
                                                       : ".im2col_no_offs");
                add_copy(cases, (struct copy){rank, im2col, loads, MAP_TYPES},
                         rank ? arena_format(arena, "cp.async.bulk.tensor.%ud.%s", rank, end)
                              : arena_format(arena, "cp.async.bulk.%s", end),
                         "");
            }
    add_reductions(cases);
}
