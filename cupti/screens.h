// Gives a launch its screen on the GPU: its scout, or else a scan.
#pragma once
#include "cupti/watched.h"

// Runs the scout that the message names, or begins its scan. Returns whether the engine has to see the launch.
bool screen_now(struct watched_launch *watched);
// The same for a scout that is over, as scouts_finish() has told.
bool screen_take(struct watched_launch *watched, enum scouting result);
// For a held launch, while the GPU is idle: loads this text of the scan, and begins a late one. A kernel that had no
// obstacle is taken to exchange data with other ranks from now on.
enum watch screen_from_afar(struct watched_launch *watched, const char *scan);
