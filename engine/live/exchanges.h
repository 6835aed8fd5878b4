// Launches that are watched from afar: those that exchange data with other ranks, and graphs that launch others.
#pragma once
#include "engine/live/live.h"
#include "engine/session.h"

// For a held launch. Finds out whether its kernel is such a one, if the launch does not say so itself, and has the
// program scan it. Then it has its obstacle, and this returns true.
bool exchanges_take(struct session *session, struct live_event *event, struct snapshot *snapshot, struct launch *launch,
                    enum watch *watch);
// Whether the values that a late scan saw were gone when the engine came to look.
bool exchanges_lost_sight(const struct launch *launch, struct snapshot *snapshot);
