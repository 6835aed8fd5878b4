// A tile's sums. replay/simd/tile.c makes the ordinary ones; here the others are made, and a warpgroup's handed out.
#include "replay/machine/tile.h"

#include "ieee/format.h"
#include "replay/machine/narrow.h"

// What a sum costs, in ordinary instructions: for each eight terms, and when it takes a step of its own.
enum { EIGHT_TERMS_COST = 4, STEP_COST = 256 };

static const struct tensor_factor *line_of(struct tile *tile, unsigned side, unsigned line)
{
    bool in_nibbles = tile->narrow.in_nibbles;
    unsigned index = side * TILE_ROWS + line, depth = tile->terms << (in_nibbles || (side && tile->mode & TILE_SPARSE));
    for (unsigned i = 0; i < depth && !tile->unpacked[index]; i++) {
        uint32_t bits =
            side ? tile->b[tile_strand_of(line)][i >> in_nibbles][line % 8 / 2] : tile->a[i >> in_nibbles][line];
        tile->lines[index][i] = tile->narrow.formats[side] < NARROW_SMALL
                                    ? tensor_unpack(tile->form.factors[side], bits)
                                    : narrow_unpack(tile->narrow, side, in_nibbles ? bits >> i % 2 * 4 : bits);
    }
    tile->unpacked[index] = true;
    return tile->lines[index];
}

// Gives the step its factors, and its sum if that is left to make.
static void look_at_terms(struct tile *tile, struct lane_step *step, bool is_left)
{
    unsigned row = step->row, column = step->column, count = tile->terms << tile->narrow.in_nibbles;
    bool sparse = tile->mode & TILE_SPARSE;
    const struct tensor_factor *a = line_of(tile, 0, row), *b = line_of(tile, 1, column);
    struct tensor_factor chosen[2][FP4_TERMS];
    for (unsigned term = 0; term < count && sparse; term++)
        chosen[1][term] = b[tile->places[term][row]];
    if (tile->narrow.scales) {
        const uint32_t scales[2] = {*tile_scales_of(tile, 0, row), *tile_scales_of(tile, 1, column)};
        a = memcpy(chosen[0], a, count * sizeof *a);
        memcpy(chosen[1], b, count * sizeof *b);
        count = narrow_apply_scales(tile->narrow, scales, chosen, count);
    }
    b = sparse || tile->narrow.scales ? chosen[1] : b;
    if (is_left)
        step->sources[3] = tensor_dot(tile->unit, tile->form.factors[0], a, b, count,
                                      (struct value){tile->form.sums, step->sources[2]});
    for (; step->terms < count; step->terms++)
        step->products += a[step->terms].value * b[step->terms].value;
    unsigned term = tensor_decisive_term(a, b, count);
    step->sources[0] = tensor_factor_as(tile->form.sums, a[term]);
    step->sources[1] = tensor_factor_as(tile->form.sums, b[term]);
    term *= tile->narrow.in_nibbles ? FP4_GROUP / 2 : 1;
    step->factor_places[0] = tile_place_of(tile, 0, row, term);
    step->factor_places[1] = tile_place_of(tile, 1, column, sparse ? tile->places[term][row] : term);
}

struct tile_factor tile_factor_of(const struct lane_step *step, unsigned side, unsigned term)
{
    const struct tile *tile = step->tile;
    unsigned row = step->row, column = step->column;
    if (!side)
        return (struct tile_factor){tile->a[term][row], tile_place_of(tile, 0, row, term)};
    unsigned depth = tile->mode & TILE_SPARSE ? tile->places[term][row] : term;
    return (struct tile_factor){tile->b[tile_strand_of(column)][depth][column % 8 / 2],
                                tile_place_of(tile, 1, column, depth)};
}

static void place_in_tensor_memory(const struct tile *tile, struct lane_step *step)
{
    step->where.thread = tile->first_lane;
    step->space = SPACE_TENSOR;
    step->address = tile_word_of(tile, step->row, tile->home.sums + step->column) * sizeof(uint32_t);
    step->size = sizeof(uint32_t);
    step->owner = tile->home.holder->observed;
    step->adds_to_old = tile->keeps_addends;
}

static void step_sum(struct block *block, struct tile *tile, const struct instruction *part, unsigned sum,
                     unsigned thread, bool observed)
{
    const uint16_t *meanings = block->plan->request->meanings;
    struct lane_step step = {part,
                             {block->index, block->site, tile->first_lane + thread},
                             .sources = {[2] = tile->addends[sum][thread], tile->sums[sum][thread]},
                             .tile = tile,
                             .row = tile_row_of(thread, sum),
                             .column = tile_column_of(thread, sum)};
    bool is_left = tile->left[sum][thread / WARP_SIZE] >> thread % WARP_SIZE & 1;
    if (tile->home.holder)
        place_in_tensor_memory(tile, &step);
    if (type_is_float(part->type))
        look_at_terms(tile, &step, is_left);
    step.events = evaluate(part, meanings ? meanings[block->site] : 0, step.sources, step.results);
    step_end(block, &step, observed);
    tile->sums[sum][thread] = (uint32_t)step.results[0];
    block->worker->part.cost += is_left ? STEP_COST : 0;
}

// In a flood, most addends are the GPU's own NaN, which stays as it is. One such step has raised their events.
static bool only_passes_nan(struct block *block, struct tile *tile, size_t sum, unsigned thread)
{
    uint32_t nan = (uint32_t)format_sign(tile->form.sums) - 1;
    if (type_truncate(tile->form.sums, tile->addends[sum][thread]) != nan || block->plan->request->meanings ||
        !(block->worker->part.events[block->site] & block->events & EVENT_SPECIAL))
        return false;
    tile->sums[sum][thread] = nan;
    return true;
}

void tile_settle_sums(struct block *block, struct tile *tile, const struct instruction *part, unsigned sum,
                      bool observed)
{
    for (unsigned warp = 0; warp < TILE_WARPS; warp++)
        EACH_BIT(bit, observed ? UINT32_MAX : tile->left[sum][warp])
            if (observed || !only_passes_nan(block, tile, sum, warp * WARP_SIZE + bit))
                step_sum(block, tile, part, sum, warp * WARP_SIZE + bit, observed);
}

void tile_make_sums(struct block *block, struct tile *tile)
{
    memset(tile->unpacked, false, sizeof tile->unpacked);
    block->plan->tile_sums(tile);
    uint64_t cost = (uint64_t)TILE_ROWS * tile->form.columns * tile->terms / 8 * EIGHT_TERMS_COST;
    block->worker->part.cost += cost;
    block->worker->products_cost += cost;
}

static void hand_out(struct block *block, struct tile *tile, const struct instruction *part, const uint32_t *lanes)
{
    unsigned sum = (unsigned)part->immediate;
    tile_settle_sums(block, tile, part, sum, observer_enters(block, lanes));
    if (!part->results[0].low)
        return;
    cell_spread(block, part->results[0].low);
    memcpy(cell_lanes(block, part->results[0].low) + tile->first_lane, tile->sums[sum], sizeof tile->sums[sum]);
}

static void find_addends(struct block *block, struct tile *tile, const struct instruction *end)
{
    static const _Alignas(64) uint32_t zeros[TILE_THREADS];
    cell adds = tile->instruction->sources[TILE_CONTROLS].low;
    bool keeps = cell_read(block, adds, tile->first_lane) & 1;
    for (uint32_t warp = 1; warp < TILE_WARPS; warp++)
        if ((cell_read(block, adds, tile->first_lane + warp * WARP_SIZE) & 1) != keeps)
            block_stop(block, tile->first_lane, ENDING_UNSUPPORTED,
                       "only some warps of a matrix product keep their addends");
    for (size_t sum = 0; sum < TILE_SUMS; sum++)
        tile->addends[sum] = zeros;
    for (const struct instruction *part = tile->instruction + 1; part < end && keeps; part++) {
        cell_fill(block, part->sources[2].low);
        tile->addends[part->immediate] = cell_lanes(block, part->sources[2].low) + tile->first_lane;
    }
}

static void multiply(struct block *block, struct tile *tile)
{
    const struct kernel *kernel = block->plan->kernel;
    uint32_t head = block->site, end = kernel_site_after(kernel, head), lanes[MAX_WARPS] = {0};
    for (uint32_t warp = tile->first_lane / WARP_SIZE; warp < tile->first_lane / WARP_SIZE + TILE_WARPS; warp++)
        if ((lanes[warp] = block->active[warp]) != UINT32_MAX)
            block_stop(block, tile->first_lane, ENDING_UNSUPPORTED, "a matrix product lacks some of its 128 threads");
    if (block_stopped(block) || !tile_fetch(block, tile))
        return;
    find_addends(block, tile, kernel->code.items + end);
    tile_make_sums(block, tile);
    while (++block->site < end && !block_stopped(block))
        hand_out(block, tile, &kernel->code.items[block->site], lanes);
    block->site = head;
}

// One written page may be no more than a counter.
static bool has_done_enough(const struct block *block)
{
    uint64_t enough = block->plan->request->enough_products;
    return enough && block->worker->products_cost >= enough && block->worker->part.written.pages.entries.count > 1;
}

struct tile *tile_start(struct block *block, const struct instruction *instruction)
{
    if (has_done_enough(block))
        block_stop(block, block->first_warp * WARP_SIZE, ENDING_ENOUGH, "the later tiles are left out");
    if (block->plan->request->only_places || block_stopped(block))
        return NULL;
    block->tile = block->tile ? block->tile : allocate_huge(sizeof *block->tile);
    block->tile->instruction = instruction;
    return block->tile;
}

void step_tiles(struct block *block, const struct instruction *instruction)
{
    struct tile *tile = tile_start(block, instruction);
    if (!tile)
        return;
    tile->mode = instruction->mode;
    tile->unit = &tensor_hopper;
    tile->narrow = (struct narrow_factors){0};
    tile->home.holder = NULL;
    tile->form.immediate = instruction->immediate;
    tile->terms = TILE_ROW_BYTES / type_size(tile->form.factors[0]);
    for (uint32_t warp = block->first_warp; warp < block->end_warp; warp++)
        if (block->active[warp]) {
            tile->first_lane = warp / TILE_WARPS * TILE_THREADS;
            multiply(block, tile);
            warp |= TILE_WARPS - 1;
        }
}
