// The one scheduler: it decides which launches are screened and replayed, and how closely, from engine/budgets.h.
#pragma once
#include "engine/budgets.h"
#include "engine/code.h"

// Set the first three, and zero the rest.
struct scheduler {
    const struct memory_map *map;
    bool all_launches, all_blocks;
    struct effort effort; // of all replays
    uint64_t examined, earned, latest_event;
    uint64_t stood_in;     // the work of replays that took the place of a screen
    struct table accounts; // by finding: what following its values has cost
};

// What is to become of one launch.
struct launch_plan {
    uint64_t number;    // among the launches of its kernel and shape
    uint64_t skippable; // see struct handling
    uint64_t work_before;
    bool replays, stands_in; // the second: only for want of a screen
    bool handed, fresh;      // a value worth following; one that is even worth a whole replay
    bool handed_numbers;     // one of those is no NaN or infinity
    bool may_catch;          // it is handed a flood, and may be a test for finiteness
    bool all_blocks, suspected;
    enum pace pace;
};

enum economy scheduler_economy(const struct scheduler *scheduler, const struct launch *launch, bool frugal);
// Counts launches, and returns how many of this shape there have been.
uint64_t scheduler_count(struct scheduler *scheduler, struct known_code *code, const struct launch *like,
                         uint64_t count);
// Counts the launch too. Without `replayable`, it only says what the launch is handed.
struct launch_plan scheduler_plan(struct scheduler *scheduler, struct known_code *code, const struct launch *launch,
                                  bool replayable);
// After the launch, for the findings that are being followed.
void scheduler_charge(struct scheduler *scheduler, struct known_code *code, const struct launch_plan *plan,
                      const struct trial *trial);
// Whether launches like this are to be replayed when no scout screens them.
bool scheduler_stands_in(const struct scheduler *scheduler, const struct known_code *code, const struct launch *launch);
// Whether every launch has to be shown, for the sake of these values.
bool scheduler_wants_launches_for(const struct scheduler *scheduler, const struct holding *holding);
void scheduler_release(struct scheduler *scheduler);

// blocks.c
// Chooses the blocks and replays them, before the kernel runs. NULL, or why the launch stays unchecked.
const char *replay_first(struct trial *trial, const struct launch_plan *plan);
bool is_first_serial_launch(const struct launch *launch);
// The cost up to which a launch is replayed in full when nothing calls for it.
uint64_t usual_budget(const struct launch *launch);

// scout_plan.c
bool scheduler_ends_alone(struct known_code *code);
// Sets `scan`, at the first launch that is scanned.
void scheduler_weigh_scan(struct known_code *code, const struct launch *launch);
// A scout is needed now if that is `asked`, or launches are about to be skipped, or this one cannot be replayed in
// full. It is needed soon only if that is asked, at a first launch that can do without. Either way the request is
// filled in.
struct scout_request;
enum scout_need scheduler_plan_scout(const struct scheduler *scheduler, struct codes *codes,
                                     const struct launch *launch, struct snapshot *snapshot, enum scout_need asked,
                                     struct scout_request *request);
