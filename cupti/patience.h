// How long to wait for the GPU. Work that waits for the host holds its stream until the waiting thread goes on, so each
// wait behind it would cost a whole deadline. Whatever was queued when a deadline passed is suspect from then on, and
// while a suspect is queued, waits are short and rare.
#pragma once
#include "cupti/driver.h"

// The latest time that one kind of work was queued. A zeroed struct has never been.
struct queued_work {
    _Atomic uint64_t position;
    _Atomic(CUstream) stream;
    atomic_bool listed, suspect;
    struct queued_work *next;
};

// The work must last as long as the process.
void patience_queue(struct queued_work *work, CUstream stream);
// Whether a wait that is begun now would end at once.
bool patience_is_spent(void);

struct wait {
    uint64_t start, end; // nanoseconds
    uint64_t position;   // of the latest work that it waits for
};

struct wait patience_begin(void);
// One of these ends a wait.
void patience_stream_is_idle(struct wait wait, CUstream stream);
void patience_all_is_idle(struct wait wait);
void patience_missed(struct wait wait);
