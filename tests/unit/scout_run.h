// Scouts are PTX, so replay can run them.
#pragma once
#include "replay/replay.h"
#include "scout/scout.h"

static const uint64_t MAILBOX = 0x100000000000;

// The observer may be NULL.
void replay_launch(const struct kernel *kernel, const struct launch *launch, struct snapshot *snapshot,
                   struct observer *observer, struct replay *replay);
// Fails the test unless the scout runs to its end. Its stores are left in `replay`.
struct scout_mailbox replay_scout(const struct scout *scout, struct launch launch, struct snapshot *snapshot,
                                  uint32_t muted, struct observer *observer, struct replay *replay);
// Leaves the text in $FPWATCH_TEST_SCOUTS, for a test that has the assembler read it.
void keep_text(const struct scout *scout);
