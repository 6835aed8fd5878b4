// The engine's end of the link to a watched program, and the snapshots that are read through it.
#pragma once
#include "event/snapshot_parts.h"
#include "event/wire.h"

// False when the program has gone.
bool live_receive(int descriptor, void *bytes, size_t size);
bool live_send(int descriptor, const void *bytes, size_t size);

// One event, whose thread may be waiting to answer questions.
struct live_event {
    struct wire_shared *shared;
    const struct launch *launch; // NULL for a transfer
    bool held;
    bool may_halt; // so the thread is held until the checks are over
    struct snapshot_source source;
};

// The event must outlive the snapshot.
struct snapshot *live_snapshot(struct live_event *event);
// Lets the program carry on, unless it already has.
void live_release(struct live_event *event, bool halt);
// Has the program load the struct wire_scout in the window, and run it. False when it was not loaded.
// `nanoseconds`: how long the driver took to load it.
bool live_load_scout(const struct live_event *event, struct wire_screening *screening, uint64_t *nanoseconds);
// Has the program load this text of the scan, and watch the launch from afar.
enum watch live_watch_from_afar(const struct live_event *event, const char *scan);
