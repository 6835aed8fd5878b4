// Where an event stands among the program's streams, and what makes the bytes that it touches suspect.
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { ORDER_STREAMS = 32 };

// From the program's own calls alone. A tick numbers the work that it has queued. Zeroed, nothing is known.
struct order {
    uint64_t tick;
    uint64_t latest_unseen; // no later work has written memory without an event
    bool is_known;          // the rest is; false once the program orders its streams in a way that cannot be seen
    bool has_several;       // the program has used more than one stream
    uint32_t stream;        // an index into `after`
    uint32_t stream_number; // for people: from 1, in the order of first use; 0 for the default stream
    uint64_t after[ORDER_STREAMS]; // the latest tick of each stream that has to finish first
};

// From `start` up to `end`.
struct byte_run {
    uint64_t start, end;
};

enum hazard_kind {
    HAZARD_UNWRITTEN,   // the launch reads bytes of the array that nothing has written
    HAZARD_EDGE,        // it is handed the array, and touches bytes beside it
    HAZARD_EARLY_READ,  // the event reads what other work writes, and may come first
    HAZARD_EARLY_WRITE, // it writes what other work reads
    HAZARD_TWO_WRITES,
    HAZARD_REFILLED, // the upload's source has changed while an earlier upload may still read it
    HAZARD_REFUSED   // the driver refused this launch, and the program never asked
};
