// Answers snapshot_ask() for a live run, by running something on the same GPU in another process.
#pragma once
#include "event/snapshot.h"

// Compares whole pages, so it says little about a launch of which only some blocks' inputs were fetched.
enum answer ask_whether_it_repeats(const struct launch *launch, struct snapshot *snapshot);
// Asks each kind of GPU once. A yes is remembered in the user's cache folder.
enum answer ask_whether_the_model_holds(const struct device *device);
