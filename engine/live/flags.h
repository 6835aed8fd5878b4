// What the engine remembers of one scout's flags: which blocks of a flagged launch are news, and what is muted.
//
// A launch's *picture* is a digest of all its flags: the sites, threads and turns of a loop that raised them. One that
// was looked into is muted, so any other flag, on the same line too, is still seen. Only when pictures keep changing,
// as under a mask that moves with each batch, is a flag itself muted for a while.
#pragma once
#include "engine/session.h"
#include "event/wire.h"

enum { KEPT_LEDGERS = 4 };

// A zeroed struct has seen nothing.
struct flags {
    struct rest rests[SCOUT_FLAGS];
    struct kept_ledger {
        struct scout_ledger ledger;
        bool harmless; // each of its blocks was replayed and found so
    } kept[KEPT_LEDGERS];
    unsigned kept_count, guilty_replays, pictures;
    bool news_named; // the latest launch differs from a harmless one only in the blocks that were named
};

// Names the blocks to replay, first those in which the ledger differs from the nearest one that was looked into.
void flags_nominate(struct flags *flags, const struct scout_ledger *ledger, struct launch *launch);
// After the session has seen the launch. Returns how many launches may pass until a flag is unmuted.
uint64_t flags_mute(struct flags *flags, struct wire_shared *shared, const struct launch *launch,
                    const struct wire_screening *screening, struct handling handling);
