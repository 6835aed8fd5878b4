#include "cupti/extents.h"
#include "cupti/graph_memory.h"
#include "cupti/turn.h"

#include <pthread.h>
#include <string.h>

// A pointer into a pool says nothing of where its array ends, and a pool can be most of the GPU. So much is always read
// behind it, if the allocation goes on.
enum { LEAST_REACH = 64 << 20, REACH_PER_THREAD = 256 };
// The rest is paid for from an allowance, in bytes. A kernel's launches 1, 2, 4, 8 and so on may overdraw it.
static const int64_t FULL_ALLOWANCE = INT64_C(1) << 39, EARNED_BY_SCAN = INT64_C(1) << 28;
static _Atomic int64_t spent;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t remappings_begun, remappings_ended;

struct piece {
    uint64_t end, reservation_end; // 0 for memory that the kernel cannot read, or that a scan must not
    bool managed;
    uint64_t start; // 0 unless it is the first of its reservation
};

// A word among the parameters may be padding that only looks like a pointer, so this kernel must be able to read it.
// Reading managed or mapped memory would move or fetch all of it.
static struct piece piece_at(uint64_t address, const struct known_kernel *kernel)
{
    struct allocation of_graph = graph_memory_find(address);
    if (of_graph.size && turn_has_claim())
        return (struct piece){of_graph.base + of_graph.size, 0, false, of_graph.base};
    unsigned type = 0, managed = 0, access = 0;
    int device = -1;
    CUcontext owner = NULL;
    CUdeviceptr base, reservation = 0;
    size_t size, reserved = 0;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,  CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                        CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                        CU_POINTER_ATTRIBUTE_CONTEXT,      CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {&type, &managed, &access, &device, (void *)&owner, &reservation, &reserved};
    driver.cuPointerGetAttributes(sizeof attributes / sizeof *attributes, attributes, values, address);
    if (type != CU_MEMORYTYPE_DEVICE || managed || !access || device != (int)kernel->device ||
        (owner && owner != kernel->whole) || driver.cuMemGetAddressRange(&base, &size, address) != CUDA_SUCCESS ||
        address - base >= size)
        return (struct piece){.managed = managed};
    return (struct piece){base + size, reservation + reserved, false, reservation < base ? 0 : base};
}

// A block stays mapped while it is in use, however many mappings it lies in. A graph's may have been freed since.
static struct piece piece_or_block_at(uint64_t address, const struct scouted_launch *launch, bool *is_block)
{
    struct piece piece = piece_at(address, launch->kernel);
    struct byte_run block = !piece.end        ? (struct byte_run){0}
                            : launch->is_node ? captures_block_of(address)
                                              : torch_block_at(address);
    *is_block = block.end && (launch->is_node ? block.end <= piece.end && piece.start && block.start >= piece.start
                                              : block.end <= piece.reservation_end);
    return *is_block ? (struct piece){block.end, block.end, false, block.start} : piece;
}

struct scan_range extent_around(uint64_t address, const struct scouted_launch *launch)
{
    struct piece piece = piece_or_block_at(address, launch, &(bool){0});
    return piece.start && piece.end >= piece.reservation_end ? (struct scan_range){piece.start, piece.end}
                                                             : (struct scan_range){0};
}

uint64_t extent_end_behind(const struct scan_extent *extent, uint64_t address)
{
    for (unsigned i = 0; i < extent->count; i++)
        if (extent->ranges[i].start <= address && address < extent->ranges[i].end)
            return extent->ranges[i].end;
    return 0;
}

// Follows the mappings of one reservation until they end, or reach beyond the limit.
static uint64_t end_behind(struct scan_extent *extent, struct piece piece, uint64_t limit,
                           const struct known_kernel *kernel)
{
    uint64_t end = piece.end;
    while (end < piece.reservation_end && end <= limit) {
        uint64_t further = extent_end_behind(extent, end);
        further = further ? further : piece_at(end, kernel).end;
        extent->cut |= further && extent->keeps_to_piece;
        if (!further || extent->keeps_to_piece)
            break;
        end = further;
        extent->in_pieces = true;
    }
    extent->cut |= end > limit;
    return end < limit ? end : limit;
}

static bool add_range(struct scan_extent *extent, struct scan_range range)
{
    struct scan_range *ranges = extent->ranges;
    for (unsigned i = extent->count; i--;) {
        if (ranges[i].start >= range.end || range.start >= ranges[i].end)
            continue;
        range = (struct scan_range){ranges[i].start < range.start ? ranges[i].start : range.start,
                                    ranges[i].end > range.end ? ranges[i].end : range.end};
        ranges[i] = ranges[--extent->count];
    }
    if (extent->count == SCAN_RANGES)
        return false;
    ranges[extent->count++] = range;
    return true;
}

static void charge(const struct scan_extent *extent, uint64_t free_reach)
{
    int64_t cost = spent > 0 ? -EARNED_BY_SCAN : 0;
    for (unsigned i = 0; i < extent->count && !extent->cut; i++) {
        uint64_t size = extent->ranges[i].end - extent->ranges[i].start;
        cost += size > free_reach ? (int64_t)(size - free_reach) : 0;
    }
    spent += cost;
}

static bool overlaps(const struct scan_extent *extent, struct scan_range range)
{
    for (unsigned i = 0; i < extent->count; i++)
        if (extent->ranges[i].start < range.end && range.start < extent->ranges[i].end)
            return true;
    return false;
}

// An input that shares its block with an output may be overwritten, so it cannot wait.
static bool take_back_shared(struct scan_extent *extent, struct scan_extent *aside)
{
    for (unsigned i = aside->count; i--;) {
        if (!overlaps(extent, aside->ranges[i]))
            continue;
        if (!add_range(extent, aside->ranges[i]))
            return false;
        aside->ranges[i] = aside->ranges[--aside->count];
    }
    return true;
}

bool extent_find(struct scan_extent *extent, const struct scouted_launch *launch, const struct argument_set *inputs,
                 struct scan_extent *aside)
{
    uint64_t reach = shape_threads(launch->shape) * REACH_PER_THREAD;
    reach = reach > LEAST_REACH ? reach : LEAST_REACH;
    bool whole = spent < FULL_ALLOWANCE || !(launch->ordinal & (launch->ordinal - 1));
    uint64_t in_blocks = 0;
    extent->count = 0;
    extent->cut = extent->in_pieces = false;
    extent->remappings = remappings_ended;
    for (uint32_t offset = 0; offset + sizeof(uint64_t) <= launch->parameters_size; offset += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, launch->parameters + offset, sizeof word);
        bool is_input = inputs && argument_set_has(inputs, offset), is_block = false;
        bool is_new = may_be_address(word) && !(whole && extent_end_behind(extent, word)) &&
                      !(is_input && extent_end_behind(aside, word));
        struct piece piece = is_new ? piece_or_block_at(word, launch, &is_block) : (struct piece){0};
        if (piece.managed)
            return false;
        if (!piece.end)
            continue;
        struct scan_range range = {word - word % SCAN_VECTOR, 0};
        range.end = end_behind(extent, piece, whole || is_block ? UINT64_MAX : range.start + reach, launch->kernel);
        bool can_wait = is_block && is_input;
        if (!add_range(can_wait ? aside : extent, range))
            return false;
        in_blocks += is_block && !can_wait ? range.end - range.start : 0;
    }
    charge(extent, reach + in_blocks);
    return extent->count && (!aside || take_back_shared(extent, aside));
}

bool extent_hold(const struct scan_extent *extent)
{
    pthread_mutex_lock(&lock);
    bool unchanged = remappings_begun == extent->remappings;
    if (!unchanged)
        pthread_mutex_unlock(&lock);
    return unchanged;
}

void extent_let_go(void)
{
    pthread_mutex_unlock(&lock);
}

void extent_begin_remapping(struct call *call)
{
    (void)call;
    pthread_mutex_lock(&lock);
    remappings_begun++;
    pthread_mutex_unlock(&lock);
}

void extent_end_remapping(struct call *call)
{
    (void)call;
    remappings_ended++;
}
