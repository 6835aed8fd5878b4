// Checks one run of a program, event by event and in order. The same events give the same results, live or replayed.
#pragma once
#include "blame/finding.h"
#include "blame/result.h"
#include "engine/budgets.h"
#include "event/snapshot.h"
#include "scout/scout.h"

struct session_options {
    bool all_launches; // replay=all. A capture is replayed with this set, since its launches were already chosen
    bool all_blocks;   // blocks=all
    unsigned threads;  // 0: one for each core
    bool machine_code; // replay it even where there is PTX
    unsigned traced;   // the number of the finding that gets a trace, or 0
    bool digits;       // each kernel gets a table of digits, which changes nothing else
};

struct session;

struct session *session_create(struct session_options options);
void session_free(struct session *session);

// Has the snapshot of each event that is to be kept, or of each that is examined, ready for snapshot_trim().
void session_expect_captures(struct session *session, bool of_all);

// What became of an event.
struct handling {
    struct result result; // found: it changed an output under some finding
    bool examined;        // its snapshot was used, so capture=all records it in full
    bool keep; // a finding's `events` may come to list it. Transfers that were not examined may be listed regardless
    // This many further launches of the same kernel and shape may be given to session_skip() instead, for as long as
    // session_wants_launches() is false.
    uint64_t skippable;
    bool listens;                 // the kernel's flags tell that an overflow was meant, so they are not to be muted
    bool replayed, whole;         // it has a verdict; and that is of all its blocks
    bool stands_in;               // further launches of this shape are to be shown unless a scout has screened them
    bool needs_foresight;         // see struct subject
    const struct hazard *hazards; // for its record; valid until the next event
    size_t hazard_count;
};

struct handling session_launch(struct session *session, const struct launch *launch, struct snapshot *snapshot);
// Counts launches that were not looked at. Only the kernel, module, shape, obstacle and screening of `like` are used.
void session_skip(struct session *session, const struct launch *like, uint64_t count);
// Takes the time that some launches of this kernel and shape took on the GPU.
void session_time(struct session *session, const struct launch *like, struct time_sample sample);
// The snapshot is memory before the transfer. It is used only for downloads and waits, while session_is_following() or
// session_has_backstop(). It may be NULL when the program did not wait.
struct handling session_transfer(struct session *session, const struct transfer *transfer, struct snapshot *snapshot);
void session_tensor(struct session *session, const struct tensor *tensor);
// Drops what was parsed from a module that the program unloaded.
void session_unload(struct session *session, uint64_t module_id);

// Whether device memory holds values that are being followed, so that every download has to be shown.
bool session_is_following(const struct session *session);
// Whether a launch went unchecked, so that a download, or a wait, is worth searching for what it may have made.
bool session_has_backstop(const struct session *session, enum transfer_kind kind);
// Whether every launch has to be shown too.
bool session_wants_launches(const struct session *session);

// Why the launch should get less replay than usual. `frugal`: the run has an overhead budget.
enum economy session_economy(const struct session *session, const struct launch *launch, bool frugal);

// Comes before session_launch(). See scheduler_plan_scout().
enum scout_need session_plan_scout(struct session *session, const struct launch *launch, struct snapshot *snapshot,
                                   enum scout_need asked, struct scout_request *request);

// Of those that have been launched, and are still loaded.
size_t session_kernel_count(const struct session *session);
// Parses the kernel, and tells whether replay knows all of it.
bool session_can_replay(struct session *session, const struct launch *launch, struct snapshot *snapshot);
// For a kernel that has been parsed. See struct scan_needs.
struct argument_set session_scan_inputs(struct session *session, const struct launch *launch);
// Whether the kernel has been parsed, and cannot wait for the host or for another kernel.
bool session_ends_alone(struct session *session, const struct launch *launch);
// Whether some replay of the kernel has given the words that the GPU stored.
bool session_has_agreed(struct session *session, const struct launch *launch);

// The results so far, owned by the session and valid until its next event. Severities can still change until
// session_finish().
const struct results *session_results(const struct session *session);
void session_finish(struct session *session);
