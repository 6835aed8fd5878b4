// Keeps what a live run's captures need: every event for capture=all, or else those that a finding may come to list.
#pragma once
#include "capture/file.h"
#include "engine/session.h"
#include "interpose/options.h"
#include "report/report.h"

struct recorder;

// For CAPTURE_ALL the folder must exist. The run's texts, and those of each event's call, must outlive the recorder.
struct recorder *recorder_create(enum capture_choice choice, struct run_facts run, const char *folder,
                                 struct session *session);
void recorder_add(struct recorder *recorder, struct record record, struct handling handling);
// Writes the captures into the folder, and names them in the report's entries. Failures are said.
void recorder_finish(struct recorder *recorder, const char *folder, struct report *report);
void recorder_free(struct recorder *recorder);
