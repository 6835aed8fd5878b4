// Launches with <<<>>> that the driver has refused. They have no result of their own, so the program has to ask.
#pragma once
#include "base/table.h"
#include "engine/live/callsite.h"

struct refusal {
    uint32_t thread;
    bool was_passed; // its thread has gone on to wait or to copy
    const char *kernel, *reason;
    struct host_call call;
};

// A zeroed struct is empty.
struct refusals {
    LIST(struct refusal) unasked;
    struct arena arena;
};

// The kernel's name follows the message.
void refusals_take(struct refusals *refusals, struct callsites *callsites, const struct wire_refusal *message);
void refusals_release(struct refusals *refusals);
