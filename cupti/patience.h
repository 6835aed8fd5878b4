// How long to wait for the GPU. Work that waits for the host holds its stream until the waiting thread goes on, so each
// wait behind it would cost a whole deadline. Whatever was queued when a deadline passed is suspect from then on, and
// while a suspect is queued, waits are short and rare. But where all that is queued is known to end by itself, a wait
// goes on for hundreds of deadlines.
#pragma once
#include "cupti/driver.h"

enum { MOST_DEADLINES = 300 }; // a loop may be endless by mistake, and its program may be about to exit

// The latest time that one kind of work was queued. A zeroed struct has never been.
struct queued_work {
    _Atomic uint64_t position;
    _Atomic(CUstream) stream;
    atomic_bool listed, suspect;
    struct queued_work *next;
};

// The work must last as long as the process.
void patience_queue(struct queued_work *work, CUstream stream, bool ends_alone);
// Work has been queued that may not end by itself; or from now on, any work may wait for another process.
void patience_doubt(void);
void patience_doubt_always(void);
// Work has been queued that waits for other ranks. Their own checks may make them late, so a wait behind it goes on for
// several deadlines, until one such wait has failed.
void patience_note_exchange(void);
// Whether a wait that is begun now would end at once.
bool patience_is_spent(void);

struct wait {
    uint64_t start, end; // nanoseconds
    uint64_t position;   // of the latest work that it waits for
};

struct wait patience_begin(void);
// At its end. False unless it may go on for another deadline.
bool patience_extend(struct wait *wait);
// One of these ends a wait.
void patience_stream_is_idle(struct wait wait, CUstream stream);
void patience_all_is_idle(struct wait wait);
void patience_missed(struct wait wait);
