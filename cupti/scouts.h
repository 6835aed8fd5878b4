// Loads the scouts that the engine writes, and runs one before each launch of its kernel.
#pragma once
#include "cupti/known.h"
#include "cupti/mailboxes.h"

enum { SCOUT_MODULES = 2 };

// A launch that is about to be made.
struct scouted_launch {
    const struct known_kernel *kernel;
    CUstream stream;
    const struct wire_shape *shape;
    const uint8_t *parameters;
    uint32_t parameters_size;
    uint64_t ordinal;
    bool is_node; // of a graph
};

// A kernel's twin, its scan, or both: the scan then stands in for launches in which the twin stops.
struct loaded_scout {
    uint64_t kernel_key, module_id, context_id;
    struct post_office *office;
    bool has_twin, may_stop, ends_alone;
    _Atomic(CUfunction) twin; // NULL for a kernel with nothing to test
    uint32_t shared_size;
    uint64_t symbols[SCOUT_SYMBOLS];
    _Atomic uint32_t patterns; // of the scan; 0 without one
    struct argument_set inputs;
    atomic_uint stops_shown;
    struct hindsight hindsight;
    atomic_bool is_quiet;               // its latest run had nothing for the engine
    _Atomic uint64_t sieve_rests_until; // in launches of the kernel
    CUmodule modules[SCOUT_MODULES];    // another thread may still be running the twin that a later one replaced
    bool retired;
};

struct loaded_scout *scouts_at(uint32_t number);
// The number of the scout of this kernel and context, or 0.
uint32_t scouts_find(uint64_t kernel_key, uint64_t context_id);
// Only while the context is idle and current. Returns the scout's number, or 0. A twin replaces the kernel's earlier
// one.
uint32_t scouts_load(const struct known_kernel *kernel, const struct wire_scout *scout);
// The program has unloaded the module. Unloading a scout may wait for the GPU, so that is left to the next load.
void scouts_retire(uint64_t module_id);

enum scouting { SCOUTING_SEEN, SCOUTING_MUTED, SCOUTING_STOPPED, SCOUTING_LATE, SCOUTING_FAILED };

// Runs the twin of `screening->scout` in the launch's stream, and waits for it. Flags that the engine has to look into
// are left in the screening's picture and ledger.
enum scouting scouts_run(const struct scouted_launch *launch, struct wire_screening *screening);

// One of fpwatch's kernels that has been queued, and will write the ticket.
struct scout_run {
    struct mailbox mailbox;
    uint32_t ticket;
};

// The two halves of that, for a scout that has a twin. A run that was started has to be finished.
bool scouts_start(const struct scouted_launch *launch, uint32_t number, struct scout_run *run);
enum scouting scouts_finish(const struct scouted_launch *launch, struct wire_screening *screening,
                            const struct scout_run *run);
