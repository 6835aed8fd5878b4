#include "cupti/mailboxes.h"
#include "cupti/budget.h"
#include "cupti/calls.h"
#include "cupti/patience.h"
#include "cupti/turn.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

enum { CONTEXTS_MAX = 256, SCAN_MAILBOX = SCOUT_MAILBOXES - 1, SPIN_NANOSECONDS = 5000000, NAP_NANOSECONDS = 50000 };
// So much of a wait is lost even when the stream has work.
enum { ROUND_TRIP_NANOSECONDS = 15000 };

// The mailboxes are our own pages, so they outlive their context.
struct post_office {
    uint64_t context_id;
    struct scout_mailbox *boxes;
    CUdeviceptr on_device, ledgers;
    bool ledger_is_empty[SCOUT_MAILBOXES];
    CUfunction scan, late_scans[LATE_SCAN_COPIES];
    atomic_bool busy[SCOUT_MAILBOXES];
    _Atomic uint32_t overdue[SCOUT_MAILBOXES]; // the ticket of a kernel that missed its deadline, and may still write
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct post_office offices[CONTEXTS_MAX];
static uint32_t office_count;
static _Atomic uint32_t tickets;

static bool open_office(struct post_office *office)
{
    size_t size = SCOUT_MAILBOXES * sizeof *office->boxes;
    if (driver.cuMemAlloc(&office->ledgers, SCOUT_MAILBOXES * sizeof(struct scout_ledger)) != CUDA_SUCCESS)
        return false;
    office->boxes = driver_map_shared(size, &office->on_device);
    return office->boxes;
}

static struct post_office *find_office(uint64_t context_id, bool opens)
{
    pthread_mutex_lock(&lock);
    uint32_t index = 0;
    while (index < office_count && offices[index].context_id != context_id)
        index++;
    if (opens && index == office_count && index < CONTEXTS_MAX && open_office(&offices[index]))
        offices[office_count++].context_id = context_id;
    struct post_office *office = index < office_count ? &offices[index] : NULL;
    pthread_mutex_unlock(&lock);
    return office;
}

struct post_office *office_of(uint64_t context_id)
{
    return find_office(context_id, true);
}

struct post_office *office_if_open(uint64_t context_id)
{
    return find_office(context_id, false);
}

CUfunction *office_late_scan(struct post_office *office, unsigned copy)
{
    return &office->late_scans[copy];
}

CUfunction *office_scan(struct post_office *office)
{
    return &office->scan;
}

static uint32_t done_of(const struct scout_mailbox *box)
{
    return __atomic_load_n(&box->done, __ATOMIC_ACQUIRE);
}

bool mailbox_has(const struct mailbox *mailbox, uint32_t ticket)
{
    return done_of(mailbox->here) == ticket;
}

bool mailbox_take(struct post_office *office, enum mailbox_use use, struct mailbox *mailbox)
{
    bool for_scan = use == MAILBOX_SCAN;
    for (unsigned index = for_scan ? SCAN_MAILBOX : 0; index < SCAN_MAILBOX + (unsigned)for_scan; index++) {
        struct scout_mailbox *box = &office->boxes[index];
        if (atomic_exchange(&office->busy[index], true))
            continue;
        if (office->overdue[index] && office->overdue[index] != done_of(box)) {
            office->busy[index] = false;
            continue;
        }
        office->overdue[index] = 0;
        office->ledger_is_empty[index] &= !box->notes[NOTE_RAISED];
        box->stopped = 0;
        memset(box->notes, 0, sizeof box->notes);
        if (use != MAILBOX_SCOUT)
            memset(&box->ledger, 0, sizeof(struct scan_answer));
        *mailbox = (struct mailbox){office, index, box, office->on_device + index * sizeof *box,
                                    office->ledgers + index * sizeof box->ledger};
        return true;
    }
    return false;
}

void mailbox_give_back(const struct mailbox *mailbox)
{
    mailbox->office->busy[mailbox->index] = false;
}

bool mailbox_clear_ledger(const struct mailbox *mailbox, CUstream stream)
{
    bool *empty = &mailbox->office->ledger_is_empty[mailbox->index];
    *empty = *empty || driver.cuMemsetD32Async(mailbox->ledger, 0, sizeof(struct scout_ledger) / sizeof(uint32_t),
                                               stream) == CUDA_SUCCESS;
    return *empty;
}

bool mailbox_fetch_ledger(const struct mailbox *mailbox, CUstream stream)
{
    struct scout_ledger *copy = &mailbox->here->ledger;
    return driver.cuMemcpyDtoHAsync(copy, mailbox->ledger, sizeof *copy, stream) == CUDA_SUCCESS;
}

uint32_t next_ticket(void)
{
    uint32_t ticket = ++tickets;
    return ticket ? ticket : ++tickets;
}

bool mailbox_post(const struct mailbox *mailbox, CUstream stream, uint32_t ticket)
{
    if (driver.cuStreamWriteValue32(stream, mailbox->on_device, ticket, 0) == CUDA_SUCCESS)
        return true;
    mailbox->office->overdue[mailbox->index] = ticket;
    return false;
}

// After a fault, no ticket comes.
static bool has_failed(CUstream stream)
{
    CUresult state = streams_are_capturing() ? CUDA_ERROR_NOT_READY : driver.cuStreamQuery(stream);
    return state != CUDA_SUCCESS && state != CUDA_ERROR_NOT_READY && state != CUDA_ERROR_INVALID_CONTEXT;
}

bool mailbox_await(const struct mailbox *mailbox, CUstream stream, uint32_t ticket)
{
    struct wait wait = patience_begin();
    for (uint64_t now = wait.start; !mailbox_has(mailbox, ticket); now = nanoseconds()) {
        if (now > wait.end && (!patience_extend(&wait) || has_failed(stream))) {
            mailbox->office->overdue[mailbox->index] = ticket;
            patience_missed(wait);
            return false;
        }
        if (now - wait.start > SPIN_NANOSECONDS)
            nanosleep(&(struct timespec){0, NAP_NANOSECONDS}, NULL);
    }
    patience_stream_is_idle(wait, stream);
    return true;
}

bool mailbox_await_stream(const struct mailbox *mailbox, CUstream stream)
{
    uint32_t ticket = next_ticket();
    uint64_t start = nanoseconds();
    bool idle = mailbox_post(mailbox, stream, ticket) && mailbox_await(mailbox, stream, ticket);
    uint64_t waited = nanoseconds() - start;
    budget_refund(waited > ROUND_TRIP_NANOSECONDS ? waited - ROUND_TRIP_NANOSECONDS : 0);
    return idle;
}

bool office_await_stream(struct post_office *office, CUstream stream, CUdeviceptr word, uint32_t *value)
{
    struct mailbox mailbox;
    if (!office || !mailbox_take(office, MAILBOX_SCOUT, &mailbox))
        return false;
    uint32_t *copy = mailbox.here->ledger.blocks;
    // The stream may be waiting for another thread, which may be waiting to take its turn.
    turn_leave();
    bool came = (!value || driver.cuMemcpyDtoHAsync(copy, word, sizeof *copy, stream) == CUDA_SUCCESS) &&
                mailbox_await_stream(&mailbox, stream);
    turn_enter();
    if (came && value)
        *value = *copy;
    mailbox_give_back(&mailbox);
    return came;
}
