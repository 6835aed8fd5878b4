// Host memory in which fpwatch's own kernels answer. Waiting on it, and not in the driver, leaves the program's errors
// and printf where they would have been.
#pragma once
#include "cupti/driver.h"

enum { LATE_SCAN_COPIES = 3 };
enum mailbox_use { MAILBOX_SCOUT, MAILBOX_SCAN, MAILBOX_LATE_SCAN };

struct post_office;

struct mailbox {
    struct post_office *office;
    unsigned index;
    struct scout_mailbox *here;
    CUdeviceptr on_device, ledger;
};

// A context's mailboxes, or NULL. The context must be current.
struct post_office *office_of(uint64_t context_id);
struct post_office *office_if_open(uint64_t context_id);
// Where the scan is kept that the context's kernels share, and its copies for scans that are read late.
CUfunction *office_scan(struct post_office *office);
CUfunction *office_late_scan(struct post_office *office, unsigned copy);
// An empty mailbox, or false when all are in use. Scans share their memory on the GPU, so they have only one.
bool mailbox_take(struct post_office *office, enum mailbox_use use, struct mailbox *mailbox);
void mailbox_give_back(const struct mailbox *mailbox);

// Has the stream empty the ledger, if it may hold flags.
bool mailbox_clear_ledger(const struct mailbox *mailbox, CUstream stream);
// Has the stream copy the ledger into the mailbox.
bool mailbox_fetch_ledger(const struct mailbox *mailbox, CUstream stream);

// Never 0.
uint32_t next_ticket(void);
// Has the stream write the ticket once its work so far is done.
bool mailbox_post(const struct mailbox *mailbox, CUstream stream, uint32_t ticket);
bool mailbox_has(const struct mailbox *mailbox, uint32_t ticket);
// False at the deadline. The mailbox is then not handed out again until the ticket has come.
bool mailbox_await(const struct mailbox *mailbox, CUstream stream, uint32_t ticket);
// Waits for the program's own queued work, which is no overhead.
bool mailbox_await_stream(const struct mailbox *mailbox, CUstream stream);
// The same from inside a call that uses the GPU, with a mailbox of its own; and then reads a word of device memory,
// unless `value` is NULL. False at the deadline, and for no office.
bool office_await_stream(struct post_office *office, CUstream stream, CUdeviceptr word, uint32_t *value);
