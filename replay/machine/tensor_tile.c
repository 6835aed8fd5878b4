// A product whose sums lie in tensor memory. It is cut into tiles of 64 rows, each with the columns of B that one block
// holds, and those are made as a warpgroup's are.
#include "ieee/format.h"
#include "replay/machine/narrow.h"
#include "replay/machine/tensor_memory.h"

struct product {
    struct block *block, *blocks[2];
    struct tile *tile;
    const struct instruction *part;
    uint32_t thread, lanes[MAX_WARPS], cells[TENSOR_CELLS];
    union tensor_form form;
    unsigned rows, columns; // of each block's sums
    // PTX ISA, "Data Path Layout Organization". In layout B, the second half of the columns lies in the upper lanes.
    bool is_folded;
};

static uint32_t field(const struct product *product, unsigned bit, unsigned size)
{
    return product->cells[TENSOR_DESCRIPTOR] >> bit & ((1U << size) - 1);
}

static bool read_narrow_types(const struct product *product, enum tensor_kind kind)
{
    static const uint8_t of_bytes[8] = {NARROW_E4M3, NARROW_E5M2, NARROW_FORMATS, NARROW_E2M3,
                                        NARROW_E3M2, NARROW_E2M1, NARROW_FORMATS, NARROW_FORMATS};
    struct tile *tile = product->tile;
    struct narrow_factors *narrow = &tile->narrow;
    narrow->scales = product->form.scales;
    narrow->in_nibbles = kind == KIND_NIBBLES;
    narrow->has_e4m3_scales = narrow->scales && !field(product, DESCRIPTOR_POWER_SCALES, 1);
    for (unsigned side = 0; side < 2; side++) {
        uint32_t code = field(product, DESCRIPTOR_FACTORS + 3 * side, 3);
        uint8_t format = !narrow->in_nibbles ? of_bytes[code] : code == 1 ? NARROW_E2M1 : NARROW_FORMATS;
        if (format == NARROW_FORMATS || (format >= NARROW_SMALL && tile->mode & (unsigned)TILE_TRANSPOSE_A << side))
            return false;
        narrow->formats[side] = format;
        tile->form.factors[side] = format == NARROW_E5M2 ? TYPE_E5M2 : TYPE_E4M3;
    }
    return !narrow->has_e4m3_scales || narrow->scales == FP4_TERMS / FP4_GROUP;
}

// PTX ISA, "Various combinations of .kind and shapes", and "Transpose and Negate operations".
static bool read_types(struct product *product)
{
    struct tile *tile = product->tile;
    const struct instruction *head = tile->instruction;
    enum type sums = product->form.scales ? TYPE_F32 : tensor_sum_type(product->cells[TENSOR_DESCRIPTOR]);
    for (product->part = head + 1; product->part->type != sums; product->part++)
        if (!(product->part[1].flags & FLAG_PART))
            return false;
    tile->form.sums = sums;
    tile->narrow = (struct narrow_factors){0};
    tile->mode = field(product, DESCRIPTOR_TRANSPOSE, 2) * TILE_TRANSPOSE_A |
                 field(product, DESCRIPTOR_NEGATE, 2) * TILE_NEGATE_A |
                 field(product, DESCRIPTOR_SATURATE, 1) * TILE_SATURATE;
    if (tile->mode & (sums == TYPE_S32 ? TILE_NEGATE_A | TILE_NEGATE_A << 1 : TILE_SATURATE))
        return false;
    if (head->mode == KIND_BYTES || head->mode == KIND_NIBBLES)
        return read_narrow_types(product, head->mode);
    enum type *factors = tile->form.factors;
    for (unsigned side = 0; side < 2; side++)
        if (!(factors[side] = tensor_factor_type(head->mode, product->cells[TENSOR_DESCRIPTOR], side)))
            return false;
    return sums == TYPE_S32 || (factors[0] == factors[1] && (sums == TYPE_F32 || factors[0] == TYPE_F16) &&
                                (head->source_type != TYPE_TF32 || factors[0] == TYPE_TF32));
}

static bool read_shape(struct product *product)
{
    struct tile *tile = product->tile;
    bool in_pair = product->form.in_pair;
    product->rows = field(product, DESCRIPTOR_ROWS, 5) * 16 >> in_pair;
    product->columns = field(product, DESCRIPTOR_COLUMNS, 6) * 8;
    product->is_folded = in_pair && product->rows == TILE_ROWS;
    tile->form.columns = (uint16_t)(product->columns >> in_pair);
    tile->terms = TILE_ROW_BYTES / type_size(tile->form.factors[0]);
    unsigned step = tile->mode & TILE_TRANSPOSE_A << 1 && tile->terms == TILE_ROW_BYTES ? BULK_UNIT : 8;
    bool has_rows = product->rows == TENSOR_LANES || (product->rows == TILE_ROWS && (in_pair || !product->form.scales));
    return has_rows && product->columns && product->columns <= TILE_COLUMNS && tile->form.columns % step == 0;
}

static bool read_descriptor(struct product *product)
{
    // The selector of a sparse product's places means nothing in a dense one.
    const uint32_t known = product->form.scales ? 0x7fffffb0 : 0x1f7fffbb;
    const char *problem =
        field(product, DESCRIPTOR_SPARSE, 1) ? "a product in tensor memory is sparse, which is not supported"
        : product->cells[TENSOR_DESCRIPTOR] & ~known || !read_types(product) || !read_shape(product)
            ? "a product's instruction descriptor has a type, a shape or a field that replay does not know"
        : !product->form.scales && product->cells[TENSOR_EXTRAS]
            ? "a product leaves out some lanes of tensor memory, which is not supported"
            : NULL;
    return !problem || tensor_refuse(product->block, product->thread, problem);
}

// PTX ISA, "Valid Combinations of Type-Size, Major-ness and Swizzling".
static bool read_layout(const struct product *product, unsigned side)
{
    struct tile *tile = product->tile;
    struct tile_layout *layout = &tile->layouts[side];
    const uint32_t *cells = product->cells + (side ? TENSOR_B : TENSOR_A);
    *layout = (struct tile_layout){.transposed = tile->mode & (unsigned)TILE_TRANSPOSE_A << side};
    if (!tensor_read_layout(product->block, product->thread, (uint64_t)cells[1] << 32 | cells[0], layout))
        return false;
    return layout->has_wide_atoms == (layout->transposed && tile->form.factors[side] == TYPE_TF32) ||
           tensor_refuse(product->block, product->thread,
                         "a matrix descriptor has a swizzle that its type cannot have");
}

// In layout F, 64 rows take the first or the second 16 lanes of each warp. The others start at lane 0.
static bool read_places(const struct product *product)
{
    struct block *block = product->block;
    struct tile *tile = product->tile;
    uint32_t sums = product->cells[TENSOR_SUMS], a = product->cells[TENSOR_A], lane = sums >> TENSOR_LANE_SHIFT;
    bool is_spread = product->rows == TILE_ROWS && !product->is_folded, has_a = product->form.has_a_in_tensor_memory;
    tile->home = (struct tile_home){.first_lane = lane, .lanes_apart = is_spread ? WARP_SIZE : 16, .a = (uint16_t)a};
    tile->mode |= has_a ? TILE_A_IN_TENSOR_MEMORY : 0;
    if ((lane && (lane != 16 || !is_spread)) || (has_a && a >> TENSOR_LANE_SHIFT != lane))
        return tensor_refuse(block, product->thread, "a product starts at a lane of tensor memory that it cannot");
    if (has_a &&
        (tile->mode & TILE_TRANSPOSE_A || (tile->narrow.formats[0] >= NARROW_SMALL && !tile->narrow.in_nibbles)))
        return tensor_refuse(block, product->thread, "replay does not know how such factors lie in tensor memory");
    return tensor_holds(block, product->thread, (uint16_t)sums, product->columns >> product->is_folded) &&
           (has_a ? tensor_holds(block, product->thread, (uint16_t)a, TILE_ROW_BYTES / 4) : read_layout(product, 0)) &&
           read_layout(product, 1);
}

// PTX ISA, "Scale Factor A ID" and "B ID": each 32 lines have a column, and each quarter of the lanes its own copy.
static bool fetch_scales(const struct product *product, unsigned side, unsigned first_line)
{
    struct tile *tile = product->tile;
    unsigned count = side ? tile->form.columns : TILE_ROWS, scales = product->form.scales;
    uint32_t start = (uint16_t)(product->cells[TENSOR_EXTRAS] >> 16 * side), differences = 0;
    uint32_t byte = field(product, side ? DESCRIPTOR_SUMS : DESCRIPTOR_SCALES_OF_A, 2);
    if (byte % scales)
        return tensor_refuse(product->block, product->thread, "a product's block scales are misaligned");
    if (!tensor_holds(product->block, product->thread, start, (first_line + count - 1) / WARP_SIZE + 1))
        return false;
    const uint32_t *words = tensor_contents(tile->home.holder) + tile->home.first_lane;
    for (unsigned i = 0, line = first_line; i < count; i++, line++) {
        const uint32_t *word = words + tensor_word(side ? line % WARP_SIZE : i, start + line / WARP_SIZE);
        *tile_scales_of(tile, side, i) = *word >> 8 * byte;
        differences |= side ? (*word ^ word[WARP_SIZE]) >> 8 * byte << (32 - 8 * scales) : 0;
    }
    return !differences ||
           tensor_refuse(product->block, product->thread, "a product's block scales differ between their copies");
}

// Which word of tensor memory a sum is, apart from where the thread's first one is.
static uint32_t offset_of_sum(unsigned sum)
{
    return tensor_word(tile_row_of(0, sum), tile_column_of(0, sum));
}

static bool halve_addends(const struct product *product, unsigned count)
{
    struct tile *tile = product->tile;
    enum type type = tile->form.sums;
    uint64_t less = product->form.addend_halvings * format_unit(type);
    for (unsigned at = 0; at < count * TILE_THREADS; at++) {
        uint32_t *addend = &tile->held[at / TILE_THREADS][at % TILE_THREADS];
        if (format_is_zero(type, *addend) || !format_is_finite(type, *addend))
            continue;
        if (format_magnitude(type, *addend) < less + format_unit(type))
            return tensor_refuse(product->block, product->thread,
                                 "a product scales its addend below the normal range, where its rule is not known");
        *addend -= (uint32_t)less;
    }
    return true;
}

static void make_tile(struct product *product)
{
    struct block *block = product->block;
    struct tile *tile = product->tile;
    uint32_t *words = tensor_contents(tile->home.holder), firsts[TILE_THREADS];
    unsigned count = TILE_ROWS * tile->form.columns / TILE_THREADS;
    uint32_t kept = tile->keeps_addends ? (uint32_t)type_truncate(tile->form.sums, UINT32_MAX) : 0;
    for (unsigned thread = 0; thread < TILE_THREADS; thread++)
        firsts[thread] = tile_word_of(tile, tile_row_of(thread, 0), tile->home.sums + tile_column_of(thread, 0));
    for (unsigned sum = 0; sum < count; sum++) {
        const uint32_t *from = words + offset_of_sum(sum);
        for (unsigned thread = 0; thread < TILE_THREADS; thread++)
            tile->held[sum][thread] = from[firsts[thread]] & kept;
        tile->addends[sum] = tile->held[sum];
    }
    if (!tile_fetch(block, tile) || (product->form.addend_halvings && !halve_addends(product, count)))
        return;
    tile_make_sums(block, tile);
    for (unsigned sum = 0; sum < count && !block_stopped(block); sum++) {
        bool observed = observer_enters(block, product->lanes);
        if (observed)
            observer_charge(block, TILE_THREADS - 1);
        tile_settle_sums(block, tile, product->part, sum, observed);
        uint32_t *to = words + offset_of_sum(sum);
        for (unsigned thread = 0; thread < TILE_THREADS; thread++)
            to[firsts[thread]] = tile->sums[sum][thread];
    }
}

// Each block of a pair has its own rows of A and of the sums, and half the columns of B.
static void make_tiles(struct product *product, struct block *holder, unsigned first_row)
{
    struct tile *tile = product->tile;
    tile->layouts[0].owner = tile->home.holder = holder;
    tile->layouts[0].first_line = first_row;
    for (unsigned half = 0; half <= product->form.in_pair && !block_stopped(product->block); half++) {
        unsigned first_column = product->is_folded ? 0 : half * tile->form.columns;
        if (product->rows == TENSOR_LANES || product->is_folded)
            tile->home.first_lane = product->is_folded ? half * TILE_ROWS : first_row;
        tile->home.sums = (uint16_t)product->cells[TENSOR_SUMS] + first_column;
        tile->layouts[1].owner = product->blocks[half];
        if (!product->form.scales || (fetch_scales(product, 0, first_row) && fetch_scales(product, 1, first_column)))
            make_tile(product);
    }
}

static void multiply_for_thread(struct block *block, struct tile *tile, uint32_t thread)
{
    struct product product = {block, .tile = tile, .thread = thread, .form.immediate = tile->instruction->immediate};
    uint32_t head = block->site;
    EACH_CELL(name, tile->instruction->sources, MAX_SOURCES)
        product.cells[name_index] = cell_read(block, name, thread);
    product.lanes[thread / WARP_SIZE] = 1U << thread % WARP_SIZE;
    if (!tensor_blocks(block, thread, product.form.in_pair, product.blocks) || !read_descriptor(&product) ||
        !read_places(&product))
        return;
    tile->first_lane = thread;
    tile->keeps_addends = product.cells[TENSOR_ADDS] & 1;
    tile->unit = tile->narrow.in_nibbles ? &tensor_of_fp4 : &tensor_blackwell;
    block->site = head + (uint32_t)(product.part - tile->instruction);
    for (unsigned i = 0; i <= product.form.in_pair; i++)
        for (unsigned row = 0; row < product.rows; row += TILE_ROWS)
            make_tiles(&product, product.blocks[i], row);
    block->site = head;
}

void step_tensor_tiles(struct block *block, const struct instruction *instruction)
{
    struct tile *tile = tile_start(block, instruction);
    EACH_LANE(thread, block)
        if (tile && !block_stopped(block))
            multiply_for_thread(block, tile, thread);
}
