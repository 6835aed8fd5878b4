// Gives a capture's events to a session of their own.
#pragma once
#include "capture/file.h"
#include "engine/session.h"
#include "report/report.h"

struct playback {
    struct image file; // the caller's
    unsigned traced;   // see session_options
    bool digits;       // likewise
    struct capture_reader *reader;
    struct run_facts run;
    struct session *session;
};

// Finishes the session, and puts the capture's source lines and gaps into the report. Returns NULL, or why it is
// refused.
const char *playback_run(struct playback *playback, unsigned threads, bool machine_code, struct report *report);
// Ends the results' life too.
void playback_release(struct playback *playback);
