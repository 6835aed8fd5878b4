#include "tests/simulated/memory.h"
#include "base/memory.h"
#include "event/snapshot.h"
#include "tests/simulated/device.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum { ALIGNMENT = 512, GRANULE = 2 << 20 };
// Far from where Linux puts anything, so that another process can have the same addresses for a relaunch.
static const uint64_t FIRST_ADDRESS = UINT64_C(0x200000000000);

typedef LIST(struct range) range_list; // ascending

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static range_list allocations, reservations;
static range_list mappings; // those that hold allocations of memory_allocate()

static uint64_t round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}

// The position of the first range that ends above the address.
static size_t position_of(const range_list *list, uint64_t address)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (list->items[middle].base + list->items[middle].size <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct range first_touching(const range_list *list, uint64_t base, uint64_t size)
{
    size_t position = position_of(list, base);
    return position < list->count && list->items[position].base < base + size ? list->items[position]
                                                                              : (struct range){0};
}

static void insert(range_list *list, struct range range)
{
    size_t position = position_of(list, range.base);
    LIST_ADD(*list, range);
    memmove(&list->items[position + 1], &list->items[position], (list->count - 1 - position) * sizeof range);
    list->items[position] = range;
}

static void erase(range_list *list, uint64_t base)
{
    size_t position = position_of(list, base);
    list->count--;
    memmove(&list->items[position], &list->items[position + 1], (list->count - position) * sizeof *list->items);
}

// At the lowest free address from `address` up.
static uint64_t map(uint64_t address, uint64_t size, int protection)
{
    for (;;) {
        struct range taken = first_touching(&mappings, address, size);
        if (!taken.size && mmap((void *)address, size, protection,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) != MAP_FAILED)
            return address;
        if (!taken.size && errno != EEXIST)
            return 0;
        address = taken.size ? taken.base + taken.size : address + GRANULE;
    }
}

static uint64_t find_gap(size_t size, enum memory_kind kind)
{
    LIST_EACH(mapping, mappings) {
        if (mapping->kind != kind || mapping->device != device_current() || mapping->size != GRANULE)
            continue;
        for (uint64_t address = mapping->base; address + size <= mapping->base + GRANULE;) {
            struct range taken = first_touching(&allocations, address, size);
            if (!taken.size)
                return address;
            address = round_up(taken.base + taken.size, ALIGNMENT);
        }
    }
    return 0;
}

uint64_t memory_allocate(size_t size, enum memory_kind kind)
{
    if (size > MEMORY_CAPACITY)
        return 0;
    pthread_rwlock_wrlock(&lock);
    uint64_t address = kind == MEMORY_UNMAPPED ? 0 : find_gap(size, kind);
    if (!address && (address = map(FIRST_ADDRESS, round_up(size, GRANULE), PROT_READ | PROT_WRITE)))
        insert(&mappings, (struct range){address, round_up(size, GRANULE), kind, device_current()});
    if (address)
        insert(&allocations, (struct range){address, size, kind, device_current()});
    pthread_rwlock_unlock(&lock);
    return address;
}

static void release(uint64_t base)
{
    struct range mapping = first_touching(&mappings, base, 1);
    erase(&allocations, base);
    if (mapping.size && !first_touching(&allocations, mapping.base, mapping.size).size) {
        munmap((void *)mapping.base, mapping.size);
        erase(&mappings, mapping.base);
    }
}

void memory_free(uint64_t base)
{
    pthread_rwlock_wrlock(&lock);
    if (first_touching(&mappings, base, 1).kind == MEMORY_UNMAPPED)
        allocations.items[position_of(&allocations, base)].kind = MEMORY_OF_GRAPH;
    else if (first_touching(&allocations, base, 1).size)
        release(base);
    pthread_rwlock_unlock(&lock);
}

void memory_reset(void)
{
    pthread_rwlock_wrlock(&lock);
    for (size_t i = allocations.count; i--;)
        if (allocations.items[i].kind != MEMORY_VARIABLE)
            release(allocations.items[i].base);
    pthread_rwlock_unlock(&lock);
}

struct range memory_find(uint64_t address)
{
    pthread_rwlock_rdlock(&lock);
    struct range found = first_touching(&allocations, address, 1);
    pthread_rwlock_unlock(&lock);
    return found.kind < MEMORY_OF_GRAPH ? found : (struct range){0};
}

// Each has a mapping of its own, whose kind stays as it was at first.
struct range memory_find_of_graph(uint64_t address)
{
    pthread_rwlock_rdlock(&lock);
    struct range mapping = first_touching(&mappings, address, 1);
    struct range found =
        mapping.kind == MEMORY_UNMAPPED ? first_touching(&allocations, mapping.base, 1) : (struct range){0};
    pthread_rwlock_unlock(&lock);
    return found;
}

void memory_set_kind(uint64_t base, enum memory_kind kind)
{
    pthread_rwlock_wrlock(&lock);
    if (first_touching(&allocations, base, 1).size)
        allocations.items[position_of(&allocations, base)].kind = kind;
    pthread_rwlock_unlock(&lock);
}

void memory_trim(void)
{
    pthread_rwlock_wrlock(&lock);
    LIST_EACH(allocation, allocations)
        allocation->kind = allocation->kind == MEMORY_OF_GRAPH ? MEMORY_UNMAPPED : allocation->kind;
    pthread_rwlock_unlock(&lock);
}

enum memory_kind memory_page_kind(uint64_t page)
{
    pthread_rwlock_rdlock(&lock);
    enum memory_kind kind =
        first_touching(&mappings, page, 1).kind ?: first_touching(&allocations, page, PAGE_BYTES).kind;
    pthread_rwlock_unlock(&lock);
    if (kind == MEMORY_UNMAPPED)
        return memory_find_of_graph(page).kind == MEMORY_UNMAPPED ? MEMORY_NONE : MEMORY_DEVICE;
    return kind;
}

bool memory_adopt(struct range range)
{
    pthread_rwlock_wrlock(&lock);
    bool is_new = !first_touching(&mappings, range.base, range.size).size &&
                  !first_touching(&allocations, range.base, range.size).size;
    if (is_new)
        insert(&allocations, range);
    pthread_rwlock_unlock(&lock);
    return is_new;
}

uint64_t memory_reserve(uint64_t wish, size_t size)
{
    pthread_rwlock_wrlock(&lock);
    uint64_t address = map(wish ? wish : FIRST_ADDRESS, size, PROT_NONE);
    if (address)
        insert(&reservations, (struct range){address, size, MEMORY_DEVICE, device_current()});
    pthread_rwlock_unlock(&lock);
    return address;
}

struct range memory_reservation(uint64_t address)
{
    pthread_rwlock_rdlock(&lock);
    struct range found = first_touching(&reservations, address, 1);
    pthread_rwlock_unlock(&lock);
    return found;
}
