#include "cupti/digest_targets.h"
#include "cupti/code.h"
#include "cupti/digest_kernels.h"
#include "cupti/known.h"
#include "interpose/host.h"
#include "interpose/torch_storage.h"
#include "interpose/work.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// A larger allocation is a pool, or is slow to reach. Only a window from the pointer on is read.
static const uint64_t WHOLE_ON_DEVICE = UINT64_C(4) << 30, WHOLE_ON_HOST = 256 << 20, WINDOW = 64 << 20;
enum { REACHED_MAX = 64, FIRST_VARIABLE_PLACE = WIRE_PARAMETERS_MAX / sizeof(uint64_t) };
enum { POOLS_KNOWN = 127, POOL_ALIGNMENT = 2 << 20 };
enum { FIRST_REACHED_PLACE = FIRST_VARIABLE_PLACE + PLAN_VARIABLES };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t reached[REACHED_MAX]; // allocations; 0 for a free place
static atomic_bool has_pointers, has_more;
static _Atomic uint64_t changes;

// Its size is 0 unless a kernel on the device may read it.
static struct allocation readable_at(uint64_t address, uint32_t device)
{
    unsigned type = 0, managed = 0, access = 0;
    int owner = -1;
    CUdeviceptr base = 0, on_device = 0;
    size_t size = 0;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                        CU_POINTER_ATTRIBUTE_ACCESS_FLAGS,     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                                        CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
    void *values[] = {&type, &managed, &access, &owner, &base, &size, &on_device};
    driver.cuPointerGetAttributes(sizeof attributes / sizeof *attributes, attributes, values, address);
    // For device memory the attributes give a whole reservation, of which only parts may be mapped.
    bool is_readable = type == CU_MEMORYTYPE_HOST
                           ? on_device == address
                           : type && (managed || (access && owner == (int)device)) &&
                                 driver.cuMemGetAddressRange(&base, &size, address) == CUDA_SUCCESS;
    return is_readable && address - base < size ? (struct allocation){base, size, managed || type == CU_MEMORYTYPE_HOST}
                                                : (struct allocation){0};
}

// Returns the first allocation of those that cover all of the bytes; its size is 0 when they do not.
static struct allocation readable_through(uint64_t address, uint64_t size, uint32_t device)
{
    struct allocation first = readable_at(address, device), piece = first;
    while (piece.size && piece.base + piece.size - address < size)
        piece = readable_at(piece.base + piece.size, device);
    return piece.size ? first : piece;
}

// A tensor is alive, so all that is asked is whether its pool is this device's. That holds until something is allocated
// or freed.
static bool is_tensor_readable(uint64_t address, uint64_t size, uint32_t device)
{
    static _Thread_local struct {
        struct allocation pool;
        uint64_t changes, generation;
        uint32_t device;
    } known[POOLS_KNOWN];
    __auto_type entry = &known[address / POOL_ALIGNMENT % POOLS_KNOWN];
    uint64_t offset = address - entry->pool.base, changes_now = changes, generation = known_generation();
    if (entry->changes == changes_now && entry->generation == generation && entry->device == device &&
        offset < entry->pool.size && size <= entry->pool.size - offset)
        return true;
    *entry = (__typeof__(*entry)){readable_through(address, size, device), changes_now, generation, device};
    return entry->pool.size;
}

static struct digest_target *add(struct targets *targets, const struct tensor *elements, uint32_t place)
{
    uint32_t larger = 2 * targets->capacity + DIGEST_RANGES;
    struct digest_target *items =
        targets->count < targets->capacity ? NULL : realloc(targets->items, larger * sizeof *items);
    targets->items = items ? items : targets->items;
    targets->capacity = items ? larger : targets->capacity;
    if (targets->count == targets->capacity || targets->count == BATCH_OUTPUTS_MAX) {
        targets->is_partial = true;
        return NULL;
    }
    uint64_t size = elements->element_size, step = 1, layout = 0;
    for (unsigned axis = elements->rank; axis--; step *= elements->shape[axis]) {
        size *= elements->shape[axis];
        if (elements->shape[axis] > 1 && elements->strides[axis] != step)
            layout = code_hash((uint64_t[]){layout, elements->shape[axis], elements->strides[axis]}, 3 * sizeof layout);
    }
    bool is_walked = size != tensor_extent(elements) || elements->address % sizeof(uint32_t);
    struct digest_target *target = &targets->items[targets->count++];
    *target =
        (struct digest_target){{elements->address, size, is_walked ? 0 : layout, .place = place,
                                .has_sketch = watch_options->sketches && *elements->dtype, .is_walked = is_walked},
                               *elements};
    memcpy(target->output.type, elements->dtype, sizeof elements->dtype);
    return target;
}

static bool is_float(const struct tensor *tensor)
{
    return strchr("fec", tensor->dtype[0]) || strcmp(tensor->dtype, "bf16") == 0;
}

void targets_add_tensor(struct targets *targets, const struct tensor *tensor, uint32_t place)
{
    struct tensor elements = *tensor;
    // The walk has no wider elements, so a pair of doubles becomes an axis.
    if (elements.element_size > sizeof(uint64_t) && elements.rank < TENSOR_RANK_MAX) {
        for (unsigned axis = 0; axis < elements.rank; axis++)
            elements.strides[axis] *= 2;
        elements.shape[elements.rank] = 2;
        elements.strides[elements.rank++] = 1;
        elements.element_size = sizeof(uint64_t);
        memcpy(elements.dtype, sketch_types[SKETCH_F64], sizeof elements.dtype);
    }
    uint64_t extent = tensor_extent(&elements);
    bool is_readable = elements.element_size <= sizeof(uint64_t) && elements.address % elements.element_size == 0 &&
                       is_tensor_readable(elements.address, extent, targets->device);
    targets->is_partial |= extent && !is_readable;
    struct digest_target *target = extent && is_readable ? add(targets, &elements, place) : NULL;
    // Beside its result, an operator may return a generator's state or a workspace, which it need not fill.
    if (target)
        target->output.is_unsure = place && !is_float(tensor);
}

static struct tensor plain_bytes(uint64_t address, uint64_t size, enum sketch_format format)
{
    bool is_typed = format && (address | size) % sketch_sizes[format] == 0;
    struct tensor bytes = {.address = address, .element_size = is_typed ? sketch_sizes[format] : 1, .rank = 1};
    bytes.shape[0] = size / bytes.element_size;
    bytes.strides[0] = 1;
    memcpy(bytes.dtype, sketch_types[is_typed ? format : SKETCH_NONE], sizeof bytes.dtype);
    return bytes;
}

void targets_add_transfer(struct targets *targets, const struct transfer *transfer)
{
    bool reads = transfer->kind == TRANSFER_DOWNLOAD;
    struct tensor rows = {.address = reads ? transfer->source : transfer->destination,
                          .element_size = 1,
                          .rank = 2,
                          .shape = {transfer->rows, transfer->size},
                          .strides = {reads ? transfer->source_pitch : transfer->destination_pitch, 1}};
    struct allocation allocation = readable_through(rows.address, tensor_extent(&rows), targets->device);
    struct digest_target *target = allocation.size ? add(targets, &rows, 0) : NULL;
    targets->is_partial |= !target;
    if (!target || storage_at(rows.address).end)
        return;
    target->output.allocation = allocation.base;
    target->output.allocation_size = allocation.host_visible ? 0 : allocation.size;
    if (transfer->kind == TRANSFER_COPY)
        target->output.source = readable_at(transfer->source, targets->device).base;
}

static bool is_covered(const struct targets *targets, uint64_t address)
{
    for (uint32_t i = 0; i < targets->count; i++)
        if (address - targets->items[i].output.address < targets->items[i].output.size)
            return true;
    return false;
}

static bool is_pinned(uint64_t address)
{
    unsigned type = 0;
    driver.cuPointerGetAttributes(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_MEMORY_TYPE}, (void *[]){&type},
                                  address);
    return type == CU_MEMORYTYPE_HOST;
}

// Returns whether the word points at anything.
static bool add_array(struct targets *targets, uint64_t word, uint32_t place, enum sketch_format format)
{
    if (is_covered(targets, word))
        return true;
    struct allocation allocation = readable_at(word, targets->device);
    struct byte_run array = storage_at(word);
    if (!allocation.size)
        return false;
    bool is_tensor = array.end && readable_through(array.start, array.end - array.start, targets->device).size;
    bool is_whole = !is_tensor && allocation.size <= (allocation.host_visible ? WHOLE_ON_HOST : WHOLE_ON_DEVICE);
    if (!is_tensor)
        array = (struct byte_run){is_whole ? allocation.base : word, allocation.base + allocation.size};
    if (!is_tensor && !is_whole && array.end - word > WINDOW)
        array.end = word + WINDOW;
    // The digest before the launch starts with a whole word.
    array.start -= array.start % sizeof(uint32_t);
    struct tensor bytes = plain_bytes(array.start, array.end - array.start, format);
    struct digest_target *target = add(targets, &bytes, place);
    targets->is_partial |= !is_tensor && !is_whole;
    if (target) {
        target->output.has_before = true;
        target->output.is_unsure = allocation.host_visible && is_pinned(word);
        target->output.allocation = is_tensor ? array.start : allocation.base;
        target->output.allocation_size = is_whole && !allocation.host_visible ? allocation.size : 0;
    }
    return true;
}

uint64_t targets_add_arguments(struct targets *targets, const uint8_t *parameters, uint32_t size,
                               enum sketch_format format)
{
    uint64_t hash = 0;
    for (uint32_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, parameters + offset, size - offset < sizeof word ? size - offset : sizeof word);
        if (!may_be_address(word) || !add_array(targets, word, offset / sizeof word, format))
            hash = code_hash((uint64_t[]){hash, word}, 2 * sizeof word);
    }
    // A framework's allocations are pools, which other streams use too.
    if (!has_pointers || torch_steps(&(uint64_t){0}))
        return hash;
    uint64_t others[REACHED_MAX];
    pthread_mutex_lock(&lock);
    memcpy(others, reached, sizeof others);
    pthread_mutex_unlock(&lock);
    for (uint32_t i = 0; i < REACHED_MAX; i++)
        if (others[i])
            add_array(targets, others[i], FIRST_REACHED_PLACE + i, format);
    targets->is_partial |= has_more;
    return hash;
}

void targets_add_variable(struct targets *targets, struct allocation variable, uint32_t index,
                          enum sketch_format format)
{
    if (!variable.size || is_covered(targets, variable.base))
        return;
    struct tensor bytes = plain_bytes(variable.base, variable.size, format);
    struct digest_target *target = add(targets, &bytes, FIRST_VARIABLE_PLACE + index);
    if (target) {
        target->output.has_before = !target->output.is_walked;
        target->output.allocation = variable.base;
        target->output.allocation_size = variable.size;
    }
}

void targets_note_pointers(void)
{
    has_pointers = true;
}

void targets_note_allocation(const struct transfer *transfer, bool is_ordered)
{
    bool is_freed = transfer->kind == TRANSFER_FREE;
    unsigned place = 0;
    changes++;
    // Memory that is freed in a stream's order may be gone while another stream's digest reads it.
    if (is_ordered)
        return;
    pthread_mutex_lock(&lock);
    while (place < REACHED_MAX && reached[place] != (is_freed ? transfer->destination : 0))
        place++;
    if (place < REACHED_MAX)
        reached[place] = is_freed ? 0 : transfer->destination;
    has_more |= place == REACHED_MAX && !is_freed;
    pthread_mutex_unlock(&lock);
}
