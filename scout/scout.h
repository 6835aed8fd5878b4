// Writes a kernel's scout: a twin, in PTX, that stores nothing into the program's memory and raises a flag where a NaN,
// an infinity, a subnormal, a sentinel or a zero divisor turns up.
#pragma once
#include "event/mailbox.h"
#include "kernel/ir/kernel.h"

enum { MAX_SENTINELS = 4, MAX_READ_BACKS = 64 };

// A load of the word that the same thread last stored at a site. The scout hands the value over in registers.
struct read_back {
    uint32_t store, load;
};

struct scout_request {
    const struct kernel *kernel;
    const uint8_t *parameters; // of one launch, to tell pointers from numbers
    uint32_t parameters_size, block_threads;
    unsigned architecture;
    // A variable's address; 0 gives the scout a copy of its initial value.
    uint64_t (*locate)(void *context, const char *name);
    void *context;
    struct value sentinels[MAX_SENTINELS]; // that a reduction may start from; the first TYPE_NONE ends them
    struct read_back read_backs[MAX_READ_BACKS];
    unsigned read_back_count;
    bool reads_own_stores; // a replayed block loaded its own global stores in some other way too
    const char *refusal;   // if one is known already
    bool births;           // also test each operation for making a NaN or an infinity, and tell all places apart
    bool keeps_stores;     // for tests of the translation: the twin does all that the kernel does
};

struct scout {
    const char *refusal; // why no scout can be shown to be safe, or NULL
    char *text;          // NULL also when the kernel has nothing to test. The caller frees it
    bool may_stop;       // in a launch where it could stray. Its threads then do not count themselves out
    unsigned flag_count;
    uint32_t shared_size; // to add to a launch's dynamic shared memory
    uint64_t symbols[SCOUT_SYMBOLS];
    struct hindsight hindsight;
};

struct scout scout_write(const struct scout_request *request);

// Whether the kernel, and so its scout, is sure not to wait for the host or for another kernel.
bool kernel_ends_alone(const struct kernel *kernel);

struct scan_needs {
    // All that a scout would test is what the kernel stores, and so shows in a scan of its arguments' memory.
    bool suffices;
    // If so: pointers that no store goes through. A NaN that it takes from one shows in its output.
    struct argument_set inputs;
};

struct scan_needs scan_needs_of(const struct scout_request *request);

// The one refusal that a later launch may lift.
extern const char scout_awaits_agreement[];
