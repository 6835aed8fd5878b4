// The user's Python line behind a driver call.
#include "interpose/host.h"
#include "interpose/python_frames.h"

#include <stdio.h>

enum { THREADS_MAX = 256 };

static bool describe_thread(uint64_t thread, struct wire_script *script)
{
    struct python_frame frame;
    if (!frame_first(thread, &frame) || (thread && frame.code.role != CODE_AUTOGRAD))
        return false;
    struct users_line found = {0};
    do
        users_line_see(&found, &frame);
    while (!found.is_final && frame_next(&frame));
    if (found.file) {
        snprintf(script->file, sizeof script->file, "%s", found.file);
        script->line = found.line;
    }
    return found.file;
}

void python_describe(struct wire_script *script)
{
    if (describe_thread(0, script))
        return;
    // PyTorch's backward pass runs on a thread of its own, while its caller waits in the autograd package.
    uint64_t thread = python_next_thread(0);
    for (unsigned i = 0; thread && i < THREADS_MAX && !describe_thread(thread, script); i++)
        thread = python_next_thread(thread);
}
