// What ends a replay that uses tensor memory, and the fast sums of narrow factors. tests/targets holds the instructions
// themselves to the host.
#include "replay/machine/narrow.h"
#include "replay/machine/tile.h"
#include "tests/unit/small_kernel.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define ROOM ".shared .align 1024 .b8 room[8192]; .shared .b32 place;"
#define ALLOCATE(columns) \
    "mov.u32 %r0, room; setp.lt.u32 %p0, %t, 32; @%p0 tcgen05.alloc.cta_group::1.sync.aligned.b32 [place], " #columns \
    "; bar.sync 0;"
#define LOAD(address) "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%y}, [" #address "];"
// A descriptor for `room` with no swizzle, and one thread to go on.
#define READY ALLOCATE(64) "setp.ne.u32 %p0, %t, 0; @%p0 ret; mov.u64 %d0, 0x401000080040;"
#define PRODUCT(kind, rest) READY "tcgen05.mma.cta_group::1.kind::" kind " " rest ";"
// 128 by 8, of halves into floats.
#define HALVES "0x8020010"

// Each warp stores by rows, and loads in a shape that gives its threads each other's words.
KERNEL_TEST(tensor_memory, a_warp_reaches_its_own_lanes_in_every_schedule, IN(g - g % 32 + g % 32 / 4 + g % 2 * 8),
            .declarations = ROOM, .threads = 128,
            .body = ALLOCATE(32) "tcgen05.st.sync.aligned.32x32b.x2.b32 [0], {%x, %x}; tcgen05.wait::st.sync.aligned;"
                                 "tcgen05.ld.sync.aligned.16x64b.x1.b32 {%y}, [0];")

Test(tensor_memory, what_is_not_modelled_is_refused)
{
    static const char *const cases[][2] = {
        {LOAD(0), "not allocated"},
        {ALLOCATE(32) LOAD(32), "not allocated"},
        {ALLOCATE(32) "@%p0 tcgen05.dealloc.cta_group::1.sync.aligned.b32 0, 32; bar.sync 0;" LOAD(0), "not allocated"},
        {ALLOCATE(32) LOAD(0x200000), "not its own"},
        {ALLOCATE(48), "cannot have at once"},
        {ALLOCATE(512) ALLOCATE(32), "cannot have at once"},
        {READY "tcgen05.cp.cta_group::2.128x128b [0], %d0;", "no pairs"},
        {READY "tcgen05.cp.cta_group::1.128x128b [0], 0x401000081000;", "outside shared memory"},
        {READY "tcgen05.cp.cta_group::1.128x128b.b8x16.b4x16_p64 [0], %d0;", "b4x16_p64"},
        {READY "tcgen05.cp.cta_group::1.4x256b [0], %d0;", "4x256b"},
        {READY "tcgen05.shift.cta_group::1.down [0];", "tcgen05.shift"},
        {PRODUCT("f16.ws", "[0], %d0, %d0, " HALVES ", 1"), ".ws"},
        {PRODUCT("f16.ashift", "[0], [32], %d0, " HALVES ", 1"), ".ashift"},
        {PRODUCT("f16", "[0], %d0, %d0, 0x8020014, 1"), "sparse"},
        {PRODUCT("f16", "[0], %d0, %d0, 0x8020050, 1"), "instruction descriptor"},  // a reserved bit
        {PRODUCT("f16", "[0], %d0, %d0, 0x48020010, 1"), "instruction descriptor"}, // a shift
        {PRODUCT("f16", "[0], %d0, %d0, 0x8020090, 1"), "instruction descriptor"},  // bf16 by f16
        {PRODUCT("f16", "[0], %d0, %d0, 0x2020010, 1"), "instruction descriptor"},  // 32 rows
        {PRODUCT("tf32", "[0], %d0, %d0, " HALVES ", 1"), "instruction descriptor"},
        {PRODUCT("i8", "[0], %d0, %d0, 0x8022020, 1"), "instruction descriptor"},                           // negated
        {PRODUCT("mxf4.block_scale", "[0], %d0, %d0, 0x88820480, [8], [12], 1"), "instruction descriptor"}, // 96 deep
        {PRODUCT("mxf4.block_scale", "[0], %d0, %d0, 0x28820480, [8], [12], 1"), "misaligned"},
        {PRODUCT("mxf4.block_scale", "[0], %d0, %d0, 0x8820480, [8], [0x10008], 1"), "not allocated"},
        {ALLOCATE(64) "tcgen05.st.sync.aligned.32x32b.x1.b32 [12], {%t};" PRODUCT(
             "mxf4.block_scale", "[0], %d0, %d0, 0x8820480, [8], [12], 1"),
         "differ between their copies"},
        {ALLOCATE(64) "tcgen05.st.sync.aligned.32x32b.x1.b32 [0], {%t};" PRODUCT("f16",
                                                                                 "[0], %d0, %d0, " HALVES ", 1, 3"),
         "below the normal range"},
        {PRODUCT("f16", "[0], %d0, %d0, " HALVES ", {0, 0, 4, 0}, 1"), "leaves out some lanes"},
        {PRODUCT("f16", "[60], %d0, %d0, " HALVES ", 1"), "not allocated"},
        {PRODUCT("f16", "[0x100000], %d0, %d0, " HALVES ", 1"), "starts at a lane"},
        {PRODUCT("f8f6f4", "[0], [32], %d0, 0x8020290, 1"), "how such factors lie"},
        {PRODUCT("f16", "[0], %d0, 0x1000080040, " HALVES ", 1"), "matrix descriptor has a field"},     // Hopper's
        {PRODUCT("f16", "[0], %d0, 0x10401000080040, " HALVES ", 1"), "matrix descriptor has a field"}, // an address
        {PRODUCT("tf32", "[0], %d0, %d0, 0x8028910, 1"), "a swizzle that its type cannot have"},
        {PRODUCT("f16", "[0], 0x401000081000, %d0, " HALVES ", 1"), "outside shared memory"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        small_expect_ending((struct small_kernel){.declarations = ROOM, .body = cases[i][0], .threads = 128},
                            ENDING_UNSUPPORTED, cases[i][1]);
}

enum { COLUMNS = 16, SUMS = TILE_ROWS * COLUMNS / TILE_THREADS };

// Mostly moderate, since a sum that leaves the normal range is not the fast path's.
static uint32_t draw_scales(struct narrow_factors narrow, uint32_t bits)
{
    return bits % 16 == 0 || narrow.has_e4m3_scales ? bits : (bits & 0x1f1f1f1f) + 0x70707070;
}

static void fill_tile(struct tile *tile, uint32_t seed)
{
    uint32_t masks[2];
    for (unsigned side = 0; side < 2; side++) {
        uint8_t format = tile->narrow.formats[side];
        tile->form.factors[side] = format == NARROW_E5M2 ? TYPE_E5M2 : TYPE_E4M3;
        masks[side] = format < NARROW_SMALL || tile->narrow.in_nibbles ? 0xff : format == NARROW_E2M1 ? 0x3c : 0x3f;
    }
    for (unsigned line = 0; line < TILE_ROWS + COLUMNS; line++) {
        unsigned side = line / TILE_ROWS, at = line % TILE_ROWS;
        *tile_scales_of(tile, side, at) = draw_scales(tile->narrow, (uint32_t)hash_pair(seed++, 0));
        for (unsigned term = 0; term < TILE_ROW_BYTES; term++)
            *(side ? &tile->b[tile_strand_of(at)][term][at % 8 / 2] : &tile->a[term][at]) =
                (uint32_t)hash_pair(seed++, 0) & masks[side];
    }
    for (unsigned at = 0; at < SUMS * TILE_THREADS; at++) {
        tile->addends[at % SUMS] = tile->held[at % SUMS];
        tile->held[at % SUMS][at / SUMS] = at % 5 ? ((uint32_t)hash_pair(seed++, 0) & 0x8fffffff) + 0x38000000 : 0;
    }
}

static uint32_t sum_by_definition(struct tile *tile, unsigned sum, unsigned thread)
{
    unsigned row = tile_row_of(thread, sum), column = tile_column_of(thread, sum), shift = tile->narrow.in_nibbles;
    struct tensor_factor lines[2][FP4_TERMS];
    for (unsigned term = 0; term < (unsigned)TILE_ROW_BYTES << shift; term++) {
        uint32_t bytes[2] = {tile->a[term >> shift][row],
                             tile->b[tile_strand_of(column)][term >> shift][column % 8 / 2]};
        for (unsigned side = 0; side < 2; side++)
            lines[side][term] = narrow_unpack(tile->narrow, side, bytes[side] >> (term & shift) * 4);
    }
    const uint32_t scales[2] = {*tile_scales_of(tile, 0, row), *tile_scales_of(tile, 1, column)};
    unsigned count = narrow_apply_scales(tile->narrow, scales, lines, TILE_ROW_BYTES);
    return (uint32_t)tensor_dot(tile->unit, TYPE_E4M3, lines[0], lines[1], count,
                                (struct value){TYPE_F32, tile->held[sum][thread]});
}

static void expect_definition(struct narrow_factors narrow, void (*make_sums)(struct tile *tile))
{
    struct tile *tile = allocate_aligned(sizeof *tile);
    unsigned made = 0;
    *tile = (struct tile){.form = {.sums = TYPE_F32, .columns = COLUMNS},
                          .unit = narrow.in_nibbles ? &tensor_of_fp4 : &tensor_blackwell,
                          .narrow = narrow,
                          .terms = TILE_ROW_BYTES};
    for (uint32_t round = 0; round < 8; round++) {
        fill_tile(tile, round << 16);
        make_sums(tile);
        for (unsigned at = 0; at < SUMS * TILE_THREADS; at++) {
            unsigned sum = at % SUMS, thread = at / SUMS;
            if (tile->left[sum][thread / WARP_SIZE] >> thread % WARP_SIZE & 1)
                continue;
            cr_assert_eq(tile->sums[sum][thread], sum_by_definition(tile, sum, thread));
            made++;
        }
    }
    cr_expect_gt(made, SUMS * TILE_THREADS);
    free(tile);
}

Test(tensor_memory, rounded_sums_of_narrow_factors_are_the_definitions_on_every_simd_path)
{
    static const struct narrow_factors forms[] = {
        {{NARROW_E2M1, NARROW_E5M2}, 0, false, false}, {{NARROW_E4M3, NARROW_E3M2}, 1, false, false},
        {{NARROW_E2M3, NARROW_E2M1}, 1, false, false}, {{NARROW_E2M1, NARROW_E2M1}, 2, false, true},
        {{NARROW_E2M1, NARROW_E2M1}, 4, false, true},  {{NARROW_E2M1, NARROW_E2M1}, 4, true, true}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        expect_definition(forms[i], tile_sums_portable);
#ifdef __x86_64__
        if (simd_is_available(SIMD_AVX2))
            expect_definition(forms[i], tile_sums_avx2);
        if (simd_is_available(SIMD_AVX512))
            expect_definition(forms[i], tile_sums_avx512);
#endif
    }
}
