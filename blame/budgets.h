// How far each search may go in one launch. The scheduler sets them (engine/budgets.c has the amounts and the reasons).
// A search that runs out says so with trial_limit(), unless its comment here says why nothing is missed.
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct budgets {
    bool every_block; // the user asked for that, so a search that falls short leaves the run incomplete

    // In lane-instructions.
    uint64_t glance, focus;   // the blocks that are followed lane by lane: see enum reach
    uint64_t longest_look;    // see trial_look()
    uint64_t one_start;       // in a longer block that no scout flagged, only one starting value is tried
    uint64_t eventful_blocks; // those with NaNs or infinities
    uint64_t doubted_blocks;  // those that differ from the GPU
    uint64_t other_schedules; // those that are run in another order
    uint64_t recount;         // all replayed blocks, once more, only to count a finding's outputs
    uint64_t later_stage;     // a launch that is taken for a reduction's next stage without a cheaper test first
    uint64_t tile_search; // finding the block that made a scan's sighting, and replaying it. The finding stands without
    uint64_t detour, detour_factor; // an experiment's way, beyond that of the code as compiled
    // A form that is not found leaves its outputs uncompared: one run, one launch, and one kernel in all its launches.
    uint64_t fusion_run, fusion_launch, fusion_kernel;

    // In lanes shown to an observer.
    uint64_t search_steps, experiment_steps; // the most for any one
    uint64_t race_steps, doubt_steps, order_steps, index_steps;
    uint64_t sum_steps, half_sum_steps, fragile_sum_steps, long_sum_steps, sum_trial_steps;
    uint64_t digit_steps, digit_block_steps; // for the blocks that are followed in higher precision; for the first
    uint64_t deep_operations;                // that are done again in far more than 100 bits, if an output needs it
    uint64_t update_steps;                   // for the first, in a kernel that loses updates
    uint64_t wording_steps; // for a finding's witness, picture and trace. The finding stands without them

    // Counts.
    uint64_t quiet_blocks;  // that are followed although a scout saw nothing in them
    uint64_t changed_pages; // of outputs that are compared, counted and marked
    uint64_t special_pages; // on which the writers of NaNs and infinities are looked up
    uint64_t race_pages;    // of global memory whose accesses are remembered
    uint64_t experiments;   // replays that tell one check's lines apart
    uint64_t origins;       // of NaNs and infinities
    uint64_t findings;      // whose values are followed into the launch
    uint64_t start_values, stored_starts;
    uint64_t marks, writes;  // ranges in the memory map
    uint64_t carried;        // elements whose true values it holds. Without one, an element counts as an input
    uint64_t backstop_bytes; // of a download after an unchecked launch, which is a gap of the run already
    uint64_t download_bytes; // that are searched for a spread's values
};
