// Floats that go through an integer atomic minimum or maximum. The bits of negative floats are in reverse order.
#pragma once
#include "blame/changes.h"

struct misorder {
    struct writer where;
    bool lowest;
    uint64_t inputs; // 0 when every such atomic gave the floats' extreme
    struct value result, truth;
};

// What moves when the atomics that misordered floats order them rightly.
struct changes with_floats_ordered(struct trial *trial, struct misorder *first);
