// The inside of a session, for the files that handle its events.
#pragma once
#include "check/examine.h"
#include "engine/coverage.h"
#include "engine/scheduler.h"
#include "engine/session.h"

struct session {
    unsigned threads;
    bool captured, all_captured; // see session_expect_captures()
    struct archive archive;
    struct codes codes;
    struct memory_map map;
    struct judge judge;
    struct scheduler scheduler;
    struct coverage coverage;
    struct results *results;
    uint64_t latest_event;
    const struct known_code *latest_code; // only to compare with
    struct unwatched unwatched;
    struct hazard hazards[HAZARDS_MAX]; // of the latest event
};

// The caller releases it.
struct trial session_trial(struct session *session, const struct launch *launch, struct snapshot *snapshot,
                           struct known_code *code, enum pace pace);
// Copies the trial's hazards to where they last until the next event.
void session_hand_over_hazards(struct session *session, const struct trial *trial, struct handling *handling);
