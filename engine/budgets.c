#include "engine/budgets.h"

#include "base/memory.h"

// Following a value lane by lane takes some 200 times as long as replaying it, so these are far below replay's own.
struct budgets budgets_at(enum pace pace, bool serial)
{
    enum { SHORT_LOOK = 32, FLOOD_LOOK = 256 };
    const uint64_t most_steps = POWER(28); // about half a minute
    bool flood = pace == PACE_FLOOD;
    uint64_t if_familiar = flood ? FLOOD_LOOK : pace >= PACE_FAMILIAR ? SHORT_LOOK : 1;
    uint64_t if_routine = flood ? FLOOD_LOOK : pace >= PACE_ROUTINE ? SHORT_LOOK : 1;
    uint64_t if_tracing = pace >= PACE_TRACING ? SHORT_LOOK : 1;
    // Short float sums go wrong only by cancellation. A flood's sums are NaNs.
    uint64_t short_sums = flood ? 0 : POWER(19) / if_familiar;
    return (struct budgets){
        .glance = POWER(21) / if_familiar, // every replayed launch pays it
        .focus = POWER(26) / if_routine,   // only one with an event does
        .longest_look = POWER(28),         // under an observer, a single warp takes half a second for that
        .one_start = POWER(22),            // each then takes half a second
        // A block that is full of NaNs is ten times as slow to follow.
        .eventful_blocks = POWER(23) / (flood ? SHORT_LOOK : 1),
        .doubted_blocks = POWER(26),
        .other_schedules = POWER(26), // one thread at a time has no SIMD
        .recount = POWER(25),
        .later_stage = COSTLY_TO_FOLLOW,
        .tile_search = flood ? 0 : POWER(31), // only after a scan has seen a new NaN or infinity
        // An experiment may take a longer way, but not an endless one.
        .detour = POWER(22),
        .detour_factor = 4,
        // What is learnt of a kernel's fusions serves all its launches.
        .fusion_run = POWER(22),
        .fusion_launch = POWER(31),
        .fusion_kernel = POWER(33),

        .search_steps = most_steps / (flood ? FLOOD_LOOK : 1),
        .experiment_steps = most_steps,
        // Only for a launch that agrees with the GPU. One that differs is searched to the end.
        .race_steps = POWER(22) / if_tracing,
        .doubt_steps = POWER(27),
        .order_steps = POWER(23), // one block's reduction
        .index_steps = POWER(25), // one block's addresses
        .sum_steps = short_sums,
        .half_sum_steps = pace ? short_sums : 4 * short_sums,
        .fragile_sum_steps = pace ? short_sums : most_steps, // 16-bit adds and shared atomics get stuck soon
        .long_sum_steps = pace && (flood || !serial) ? short_sums : most_steps,
        .sum_trial_steps = POWER(24), // a second or two
        // Lost digits are a property of the formula, so a few thousand outputs tell as much as all.
        .digit_steps = flood ? 0 : POWER(17) / if_tracing,
        .digit_block_steps = flood ? 0 : POWER(21) / if_tracing,
        .deep_operations = pace >= PACE_TRACING ? 0 : POWER(16), // a kilobyte and two microseconds each
        .update_steps = flood ? 0 : POWER(21),
        .wording_steps = POWER(22),

        .quiet_blocks = 256,
        // Each of these bounds the engine's memory to some tens of megabytes.
        .changed_pages = 1024,
        .special_pages = 256,
        .race_pages = 1024,
        .origins = POWER(16),
        .marks = POWER(18),
        .writes = POWER(16),
        .carried = POWER(16),
        .backstop_bytes = POWER(20), // every download pays it
        .download_bytes = POWER(26),
        // Each of these costs a replay.
        .experiments = 48,
        .findings = 16,
        .start_values = 256,
        .stored_starts = 4096,
    };
}

struct budgets budgets_for_products(struct budgets usual)
{
    const uint64_t most = POWER(24); // a few seconds
    usual.search_steps = MIN(usual.search_steps, most);
    usual.experiment_steps = MIN(usual.experiment_steps, most);
    usual.doubt_steps = MIN(usual.doubt_steps, most);
    return usual;
}

struct budgets budgets_for_every_block(struct budgets usual)
{
    const uint64_t most = POWER(28); // about half a minute for each search
    struct budgets all = usual;
    all.every_block = true;
    all.glance = all.focus = all.eventful_blocks = all.other_schedules = all.recount = most;
    all.longest_look = all.one_start = UINT64_MAX;
    all.search_steps = all.race_steps = all.doubt_steps = most;
    all.sum_steps = all.half_sum_steps = all.fragile_sum_steps = all.long_sum_steps = all.sum_trial_steps = most;
    all.digit_steps = all.digit_block_steps = all.update_steps = most;
    all.quiet_blocks = most;
    all.race_pages = 4 * usual.race_pages;
    return all;
}
