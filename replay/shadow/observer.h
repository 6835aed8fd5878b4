// Watches a replay lane by lane. An observed replay runs its blocks in one sequence, on the calling thread.
#pragma once
#include "replay/replay.h"

// One lane at one instruction, after its results are computed and before they are written.
struct lane_step {
    const struct instruction *instruction;
    struct writer where;
    bool skipped; // its guard is false; nothing below is set
    unsigned events;
    uint64_t sources[MAX_SOURCES];
    uint64_t results[MAX_RESULTS]; // an observer may change these

    // For memory instructions, and for the arguments of a printf.
    enum space space; // never generic
    uint64_t address; // within the space
    unsigned size;
    void *owner;          // the observer's state for the block whose shared or tensor memory it is
    uint64_t old, stored; // memory before and after; an observer may change `stored`

    // For warp instructions.
    uint32_t members;            // the lanes that take part
    unsigned peer;               // the thread that a shuffle read
    const uint64_t *warp_values; // sources[1] of each lane
    // For an OP_MATRIX: the threads whose sources[1] and [2] held its two factors, and the 16 bits that these end with.
    unsigned factor_threads[2], factor_unit;
    // For a part of a tile on floats: how many products it adds, their sum, and where its two factors lay. A part in
    // SPACE_TENSOR has the fields of an access, for its result. One that copies has its source as the first factor.
    unsigned terms;
    double products;
    struct factor_place {
        cell name;               // CELL_ZERO for memory
        uint32_t thread, offset; // in bytes, of the factor's last one
        enum space space;
        void *owner;
    } factor_places[2];
    const struct tile *tile; // for tile_factor_of()
    unsigned row, column;    // in that
    bool adds_to_old;        // its addend is what tensor memory held
};

// `state` is what begin_block() returned, or the observer itself when that is NULL. Several blocks can be open at once.
struct observer {
    void *(*begin_block)(struct observer *observer, uint64_t block);
    void (*end_block)(struct observer *observer, void *state); // may be NULL
    // Comes before each instruction, and says whether to call step() for its running lanes.
    bool (*enter)(struct observer *observer, void *state, uint32_t site, const uint32_t running[MAX_WARPS]);
    void (*step)(struct observer *observer, void *state, struct lane_step *step);
    // These threads have met at a barrier, or in a warp instruction. May be NULL.
    void (*synchronize)(struct observer *observer, void *state, const uint32_t threads[MAX_WARPS], bool within_warps);
    uint64_t steps_left; // the replay ends with ENDING_BUDGET when it has shown this many lanes
    // Unless this is 0, only so many of a block's first threads have to be shown, and the others run at replay's speed.
    uint32_t threads;
};
