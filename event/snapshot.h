// Device memory around one event. A live snapshot asks the watched process and remembers every answer; one from a
// capture has only the remembered answers. The same questions therefore get the same answers from both.
#pragma once
#include "event/byte_set.h"
#include "event/event.h"

struct snapshot;

struct allocation {
    uint64_t base, size;
    bool host_visible; // managed or mapped memory, which the host reads with no copy
};

// Waits for the stream's earlier work. Call it before anything else. Returns NULL, or why memory cannot be read now.
const char *snapshot_begin(struct snapshot *snapshot);

// The page at this page-aligned address as it was before the event, on a 64-byte boundary and valid as long as the
// snapshot. Bytes outside every allocation are 0. NULL when no allocation touches the page, or when it was not
// fetched before snapshot_run(). Several threads may call this at once.
const uint8_t *snapshot_before(struct snapshot *snapshot, uint64_t page);

// The allocation that holds an address. Always known for addresses on a page that snapshot_before() has given, and
// for those that were asked about before snapshot_run(). Several threads may call this at once.
bool snapshot_allocation(struct snapshot *snapshot, uint64_t address, struct allocation *allocation);
// Fetches a page that may be asked for once the kernel has run. Only if it is does a capture hold it.
void snapshot_prefetch(struct snapshot *snapshot, uint64_t page);
// Finds an allocation without fetching the page, which is slow for a word that only looks like an address. For one
// thread.
bool snapshot_probe(struct snapshot *snapshot, uint64_t address, struct allocation *allocation);

// The address of a global or constant variable of the launch's module; 0 when the driver does not tell.
uint64_t snapshot_symbol(struct snapshot *snapshot, const char *name);

struct outcome {
    const char *problem; // why the results cannot be compared (a fault, a deadline, overlapping work), or NULL
    bool printed_known;  // false when device printf could not be tapped
    const char *printed;
    size_t printed_size;
};

// Lets the launch run, waits for it, fetches these pages (in ascending order) and lets the program carry on. At most
// once, and only for a launch. Without this call the program carries on when the event has been handled.
struct outcome snapshot_run(struct snapshot *snapshot, const uint64_t *pages, size_t page_count);

// A page as the launch left it. NULL unless snapshot_run() fetched it.
const uint8_t *snapshot_after(struct snapshot *snapshot, uint64_t page);

// trim.c: a capture holds only the bytes that somebody has said to keep. In a snapshot that was read from one, the
// others are 0 and mean nothing. These calls never overlap, and ignore a page that is not at hand.
enum moment { MOMENT_BEFORE, MOMENT_AFTER };
// False when some of the bytes have been trimmed away.
bool snapshot_keep(struct snapshot *snapshot, enum moment moment, uint64_t page, const byte_set bytes);
// The same for bytes from before the event that end within their page.
bool snapshot_keep_range(struct snapshot *snapshot, uint64_t address, unsigned size);
// Whether none of such bytes has been trimmed away.
bool snapshot_has_range(struct snapshot *snapshot, uint64_t address, unsigned size);
// Whether memory held these low bytes of `bits` before the event. They are kept only if it did.
bool snapshot_holds(struct snapshot *snapshot, uint64_t address, unsigned size, uint64_t bits);
// Makes capture_write() leave out what was not kept.
void snapshot_trim(struct snapshot *snapshot);
bool snapshot_is_trimmed(const struct snapshot *snapshot);
// Whether the snapshot has the launch's results, but not for all of these bytes.
bool snapshot_lacks_results(struct snapshot *snapshot, uint64_t page, const byte_set bytes);

// Questions that take another run on the same GPU, in another process. They are slow, and come after snapshot_run().
enum question {
    QUESTION_REPEATS,     // does this launch, run again from the fetched pages, store and print the same?
    QUESTION_MODEL_HOLDS, // do this GPU's approximate instructions give what replay's model of them gives?
    QUESTION_COUNT
};
enum answer { ANSWER_UNKNOWN, ANSWER_NO, ANSWER_YES };
enum answer snapshot_ask(struct snapshot *snapshot, enum question question);

// The text that the launch's machine code was replayed from, so that its capture needs no disassembler; or NULL.
const char *snapshot_disassembly(const struct snapshot *snapshot);
void snapshot_put_disassembly(struct snapshot *snapshot, const char *text);

// Snapshots are also built piece by piece, by the capture reader and by tests. All bytes are copied.
struct snapshot *snapshot_create(void);
void snapshot_free(struct snapshot *snapshot);
void snapshot_put_allocation(struct snapshot *snapshot, struct allocation allocation);
void snapshot_put_before(struct snapshot *snapshot, uint64_t page, const uint8_t bytes[PAGE_BYTES]);
void snapshot_put_after(struct snapshot *snapshot, uint64_t page, const uint8_t bytes[PAGE_BYTES]);
void snapshot_put_symbol(struct snapshot *snapshot, const char *name, uint64_t address);
void snapshot_put_outcome(struct snapshot *snapshot, struct outcome outcome);
