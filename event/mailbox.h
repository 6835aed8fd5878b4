// What a scout is told and what it answers. Both halves of fpwatch read this, so it uses only libc.
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { SCOUT_FLAGS = 256, SCOUT_WORDS = SCOUT_FLAGS / 32, SCOUT_SYMBOLS = 16, SCOUT_MAILBOXES = 32 };
enum { SCOUT_TALLIES = 128 };

// A scout's parameters are its kernel's, and then this, on an 8-byte boundary.
struct scout_orders {
    uint64_t mailbox; // the device's address of a struct scout_mailbox
    uint32_t mailbox_index, ticket;
    uint32_t threads; // in the launch, if the scout is to write `done` itself; else 0
    uint32_t spare;
    uint32_t muted[SCOUT_WORDS];
    uint64_t symbols[SCOUT_SYMBOLS]; // addresses of the kernel's variables
    uint64_t ledger;                 // the address of a struct scout_ledger that has no flags
};

enum scout_note {
    NOTE_RAISED, // a flag that is not muted, and so is in the ledger
    NOTE_MUTED,  // one that is
    NOTE_STALE,  // it may have computed with a value that the kernel overwrites first
    NOTE_COUNT
};

// In device memory: where flags were raised.
struct scout_ledger {
    uint32_t blocks[SCOUT_FLAGS]; // for each flag, 1 + a block that raised it; or 0
    // Block b adds to tally b % SCOUT_TALLIES: a digest of each thread that raised a flag, and b times that.
    struct scout_tally {
        uint64_t sum, moment;
    } tallies[SCOUT_TALLIES];
    uint32_t claims[NOTE_COUNT]; // the ticket, once a thread has made the note
};

// In host memory that the GPU can write.
struct scout_mailbox {
    uint32_t done;    // the ticket, once the scout has finished
    uint32_t stopped; // it may have missed one of the kernel's stores, so its flags say nothing
    uint32_t notes[NOTE_COUNT];
    struct scout_ledger ledger; // a copy, made on request
};

enum { LISTED_ARGUMENTS = 24 };

// Offsets among a kernel's parameters.
struct argument_list {
    uint16_t count, offsets[LISTED_ARGUMENTS];
};

enum { SCOUTED_PARAMETERS_MAX = 4096 };

// A bit for each word of 8 bytes among them. Later words are never members.
struct argument_set {
    uint64_t bits[SCOUTED_PARAMETERS_MAX / sizeof(uint64_t) / 64];
};

static inline void argument_set_add(struct argument_set *set, uint32_t offset)
{
    if (offset < SCOUTED_PARAMETERS_MAX)
        set->bits[offset / 8 / 64] |= UINT64_C(1) << offset / 8 % 64;
}

static inline bool argument_set_has(const struct argument_set *set, uint32_t offset)
{
    return offset < SCOUTED_PARAMETERS_MAX && set->bits[offset / 8 / 64] >> offset / 8 % 64 & 1;
}

// A launch can be screened and replayed after it has run, if no pointer that it stores through is one that it loads
// through.
struct hindsight {
    bool is_possible;
    struct argument_list loads, stores;
    // If a scout can raise a flag only by storing a float that is not finite: their exponents' bits in 8 bytes. Else 0.
    uint64_t exponents;
};

static const char SCOUT_NAME[] = "fpwatch_scout";

static inline uint32_t scout_orders_offset(uint32_t parameters_size)
{
    return parameters_size ? (parameters_size + 7) / 8 * 8 : 8;
}
