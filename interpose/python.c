// The user's Python line behind a driver call.
#include "interpose/host.h"
#include "interpose/python_frames.h"
#include "interpose/work.h"

#include <stdio.h>

enum { THREADS_MAX = 256 };

// The frame is left at the line's, if that is final.
static struct users_line line_in_thread(uint64_t thread, struct python_frame *frame)
{
    struct users_line found = {0};
    if (!frame_first(thread, frame) || (thread && frame->code.role != CODE_AUTOGRAD))
        return found;
    do
        users_line_see(&found, frame);
    while (!found.is_final && frame_next(frame));
    return found;
}

// PyTorch's backward pass runs on a thread of its own, while its caller waits in the autograd package. Each read of
// another thread's frame is a system call.
static struct users_line line_of_waiting_caller(void)
{
    static _Thread_local struct users_line found;
    static _Thread_local struct python_frame frame;
    if (found.is_final && frame_stands_still(&frame))
        return found;
    found = (struct users_line){0};
    uint64_t thread = python_next_thread(0);
    for (unsigned i = 0; thread && i < THREADS_MAX && !(found = line_in_thread(thread, &frame)).file; i++)
        thread = python_next_thread(thread);
    return found;
}

void python_describe(struct wire_script *script)
{
    struct python_frame frame;
    struct users_line found = {0};
    if (!torch_users_line(&found.file, &found.line))
        found = line_in_thread(0, &frame);
    found = found.file ? found : line_of_waiting_caller();
    if (found.file) {
        snprintf(script->file, sizeof script->file, "%s", found.file);
        script->line = found.line;
    }
}
