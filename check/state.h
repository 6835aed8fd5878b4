// What a session remembers from one event to the next.
#pragma once
#include "check/marks.h"
#include "check/session.h"
#include "kernel/program.h"
#include "replay/replay.h"

// The starting value of a min or a max.
struct start {
    struct value value;
    bool lowest;      // of a min
    bool in_integers; // integer instructions compare it too
    uint8_t encoding; // an enum encoding, for those
};

// A finding, and what only the checks need to know about it.
struct record {
    struct finding finding;
    struct record *absorbed_by;
    struct start start;     // of a reduction-identity
    bool partly_marked;     // other blocks may have returned that value too
    unsigned whole_follows; // later launches that were replayed in full, and passed its values on
    bool capped;            // never more than a warning
    bool washed_out;        // a later launch read its values, and stored the same as without them
    bool expected;          // the program tests for it, so it is a note, or a warning if the host is seen to read it
    uint64_t latest_event;  // the latest launch that was counted
    uint64_t spent, charged_in; // on launches that were handed its values, and the latest of those
    uint64_t shown, shown_in;   // the same for all launches since it was found
};

// A kernel of one module, on one architecture.
struct subject {
    uint64_t module_id;
    struct kernel *kernel;    // NULL until it is needed
    bool other_code;          // the GPU runs a cubin that was not assembled from this PTX
    uint64_t doubted_in;      // the event in which a sample disagreed with the GPU, until a whole replay settles it
    uint64_t examined_in;     // the latest event in which it was replayed
    uint64_t settled_ordinal; // the latest launch that was replayed in full, or had a finding
    bool tests_for_overflow;  // as loss scaling does
    uint64_t spent_on_fusions;
    struct table shapes;      // the count of its launches in each
    unsigned fresh_starts;    // launches that were replayed as the first of their shape
    struct screening changed; // the blocks whose outputs the latest finding in it changed
};

// An allocation that holds marks.
struct region {
    struct allocation allocation;
    const struct trail *trail; // of one of them
    enum type type;
    bool unmarked; // a launch that was not followed in full may have put more such values anywhere in it
};

// Memory that the host filled, or that fpwatch poisoned.
struct upload {
    struct transfer transfer;
    bool overwritten;
};

enum { REMEMBERED_UPLOADS = 1024, FIRST_LAUNCHES = 8 };

struct session {
    struct session_options options;
    bool captured, all_captured; // see session_expect_captures()
    struct arena arena;
    struct results results;
    struct table texts;     // file, kernel and function names, kept once
    struct table records;   // by kind and line
    struct table coverages; // by kernel name
    struct table codes, subjects;
    struct marks marks;
    struct marks starts; // sentinels that kernels stored as constants. Those with a reference are partial results
    LIST(struct region) regions;
    struct upload uploads[REMEMBERED_UPLOADS];
    uint64_t upload_count;
    struct effort effort;      // of all replays
    uint64_t examined, earned; // see allowance.c
    uint64_t latest_gap;       // no later event wrote memory unseen
    uint64_t latest_event;
    uint64_t half_overflow_in; // the first launch to store an f16 NaN or infinity since the program tested for one
};

// allowance.c
void allowance_earn(struct session *session, const struct launch *launch, uint64_t launches);
// All that replay has done, in lane-instructions.
uint64_t session_work(const struct session *session);

// code.c
struct subject *subject_of(struct session *session, const struct launch *launch);
// Parses the kernel. NULL, or why there is no code to replay. The snapshot, which may be NULL, keeps any disassembly.
const char *subject_load(struct session *session, const struct launch *launch, struct snapshot *snapshot,
                         struct subject *subject);
// A loaded kernel again, from its machine code; NULL when there is none. The caller frees it.
struct kernel *machine_kernel(struct session *session, const struct launch *launch, struct snapshot *snapshot);
// Every module, for UINT64_MAX.
void code_unload(struct session *session, uint64_t module_id);

// record.c
// Copies that last as long as the session.
const char *session_text(struct session *session, const char *text);
struct host_call session_call(struct session *session, struct host_call call);
// The finding that a value is reported under, or NULL.
struct record *record_of(const struct trail *trail);
// Raises the finding to an error, unless it is capped. `call` is how the host read the value at the end of `trail`.
void record_reached_host(struct session *session, const struct trail *trail, struct host_call call, uint64_t event);
void record_release(struct record *record);
__attribute__((format(printf, 5, 6))) const struct trail *trail_on_host(struct session *session,
                                                                        const struct trail *previous,
                                                                        const struct transfer *transfer,
                                                                        struct value value, const char *format, ...);

// transfers.c
// Notes launches of which nothing is known.
void note_skips(struct session *session);
// Has the snapshot learn which allocations the arguments point into, which it can only do before the kernel runs.
void ask_about_arguments(const struct launch *launch, struct snapshot *snapshot, bool with_pages);
// Notes a launch whose stores were not all seen. The snapshot may be NULL, and the reason is NULL for a sampled launch.
void note_gap(struct session *session, const struct launch *launch, struct snapshot *snapshot, const char *reason);
// Only a NaN or an infinity can be recognised again after a gap.
bool is_recognisable(const struct region *region);
void note_region(struct session *session, struct region region);
// Drops the regions that hold nothing any more.
void prune_regions(struct session *session);
const struct region *region_at(const struct session *session, uint64_t address);
// The nearest argument that points at or before an address, or 0.
uint64_t array_start(const struct launch *launch, uint64_t address);
// The host can read managed and mapped memory without a call that fpwatch sees.
void note_visible_marks(struct session *session, uint64_t base, uint64_t size);
bool launch_points_into(const struct launch *launch, struct allocation allocation);

// following.c
// Whether following the value further can still change what the user is told.
bool is_open(const struct trail *trail);
bool wants_launches_for(const struct region *region);
// Whether the launch's arguments point into memory that holds a value worth following.
bool is_handed_marks(const struct session *session, const struct launch *launch);
// Whether it is worth a whole replay, as the first few are that pass a finding on.
bool is_handed_fresh_marks(const struct session *session, const struct launch *launch);

// uploads.c
// Where an address lies in a transfer's rows. False when it is in none.
bool transfer_locate(const struct transfer *transfer, bool in_source, uint64_t address, uint64_t *row,
                     uint64_t *column);
void note_upload(struct session *session, const struct transfer *transfer);
uint64_t source_end(const struct transfer *transfer);
uint64_t destination_end(const struct transfer *transfer);
bool is_uploaded_to_page(const struct session *session, uint64_t page);
// The latest upload that covers an address, or NULL.
const struct upload *upload_at(const struct session *session, uint64_t address);
// Whether nothing can have written the address since the host did.
bool is_uploaded_since_gap(const struct session *session, uint64_t address);
const struct upload *upload_poisoned_with(const struct session *session, uint32_t word);
