// The engine's side of scouting: gives kernels their scouts, turns flags into blocks to replay, and mutes flags.
#pragma once
#include "engine/live/live.h"
#include "engine/live/precompiler.h"
#include "engine/session.h"

// Set the first two, and zero the rest.
struct scouts {
    struct session *session;
    struct wire_shared *shared;
    struct table loaded;   // by the preloaded half's number for the scout
    struct table refusals; // by kernel: why it has no scout
    double began;          // when the first was written
    bool are_cold;         // the driver has had to compile one
    struct precompiler precompiler;
};

// What a launch that was watched in this way counts as. `lack` is why its kernel has no scout, or NULL.
struct screening scouts_screening_of(enum watch watch, const char *lack);
// Before the session sees a launch: fills in its screening, and loads and runs a scout if it is time for one.
void scouts_before(struct scouts *scouts, struct live_event *event, struct snapshot *snapshot, struct launch *launch,
                   struct wire_launch *message);
// Afterwards: lets the flags that were looked into back off. Returns how many launches may pass until one is unmuted.
uint64_t scouts_after(struct scouts *scouts, const struct launch *launch, const struct wire_screening *screening,
                      struct handling handling);
void scouts_unload(struct scouts *scouts, uint64_t module_id);
void scouts_release(struct scouts *scouts);
