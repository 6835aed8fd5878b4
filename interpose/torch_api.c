#include "interpose/torch_api.h"
#include "event/dtypes.h"
#include "interpose/libraries.h"
#include "interpose/torch_storage.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SCOPE_COUNT = 10, RECORD_WORDS = 256, TENSOR_TAG = 1 };

// at::RecordFunctionCallback, which is passed by value. Fields that a later version adds are zero.
struct callback {
    struct observer_pair pair;
    uint64_t probability; // a double
    bool scopes[SCOPE_COUNT], needs_inputs, needs_outputs;
    uint8_t later[64];
};

// c10::IValue.
struct boxed {
    const void *const *object; // of a tensor, this field is the at::Tensor
    uint32_t tag;
};

// X(result, name, parameters, symbol)
#define OBSERVING(X) \
    X(uint64_t, add_callback, (struct callback), "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE") \
    X(const char *, name, (const void *), "_ZNK2at14RecordFunction4nameEv") \
    X(uint64_t, thread, (void), "_ZN2at14RecordFunction15currentThreadIdEv") \
    X(uint64_t, sequence, (void), "_ZN2at15sequence_number4peekEv") \
    X(void, construct, (void *, uint8_t), "_ZN2at14RecordFunctionC1ENS_11RecordScopeE") \
    X(void, destroy, (void *), "_ZN2at14RecordFunctionD1Ev") \
    /* Releases that lack this one have another kind of callback. */ \
    X(int32_t, data, (const void *, void **), "aoti_torch_get_data_ptr")
#define READING_TENSORS(X) \
    X(int32_t, rank, (const void *, int64_t *), "aoti_torch_get_dim") \
    X(int32_t, sizes, (const void *, int64_t **), "aoti_torch_get_sizes") \
    X(int32_t, strides, (const void *, int64_t **), "aoti_torch_get_strides") \
    X(int32_t, storage_size, (const void *, int64_t *), "aoti_torch_get_storage_size") \
    X(int32_t, storage_offset, (const void *, int64_t *), "aoti_torch_get_storage_offset") \
    X(int32_t, dtype, (const void *, int32_t *), "aoti_torch_get_dtype") \
    X(int32_t, device, (const void *, int32_t *), "aoti_torch_get_device_type") \
    X(int32_t, cuda, (void), "aoti_torch_device_type_cuda") \
    X(bool, is_subclass, (const void *), "_ZN2at4impl19tensor_has_dispatchERKNS_6TensorE") \
    X(bool, is_list, (const void *), "_ZNK3c106IValue12isTensorListEv") \
    X(void, plain_table, (void), "_ZTVN3c1010TensorImplE")

static struct {
#define X(result, name, parameters, symbol) result(*name) parameters; // NOLINT(bugprone-macro-parentheses)
    OBSERVING(X)
    READING_TENSORS(X)
#undef X
    int32_t (*current_stream)(int32_t, void **);
    bool reads_tensors;
    int32_t (*dtype_codes[sizeof dtypes / sizeof *dtypes])(void);
    size_t sequence_word; // in a record; 0 when its layout is not known
} torch;

// Words after a record's sequence number: its inputs, an empty map of keywords, its outputs, its forward thread, two
// more, and a handle that also starts at -1.
enum {
    AT_INPUTS = 1,
    AT_INPUT_COUNT,
    AT_KEYWORD_BUCKETS = 4,
    AT_OUTPUTS = 10,
    AT_FORWARD_THREAD = 13,
    AT_DEBUG_HANDLE = 16
};

// Those fields are inline, so they are recognised by their values in a new record.
static size_t find_sequence_word(void)
{
    _Alignas(16) uint64_t words[RECORD_WORDS] = {0};
    size_t found = 0;
    torch.construct(words, SCOPE_OPERATOR);
    for (size_t at = 1; at + AT_DEBUG_HANDLE < RECORD_WORDS && !found; at++) {
        bool fits =
            words[at] == UINT64_MAX && words[at + AT_KEYWORD_BUCKETS] == 1 && words[at + AT_DEBUG_HANDLE] == UINT64_MAX;
        for (size_t i = AT_OUTPUTS; i <= AT_FORWARD_THREAD; i++)
            fits &= !words[at + i];
        found = fits ? at : 0;
    }
    torch.destroy(words);
    return found;
}

bool torch_find(void)
{
    static atomic_bool tried;
    static _Atomic unsigned long long searched;
    if (tried || !library_has_come("*/libtorch_cpu.so*", &searched) || atomic_exchange(&tried, true))
        return false;
    void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    bool found = library;
#define X(result, name, parameters, symbol) \
    found = found && (torch.name = (__typeof__(torch.name))dlsym(library, symbol));
    OBSERVING(X)
    if (!found)
        return false;
    READING_TENSORS(X)
#undef X
    torch.reads_tensors = found;
    void *for_gpus = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    if (for_gpus)
        torch.current_stream = (__typeof__(torch.current_stream))dlsym(for_gpus, "aoti_torch_get_current_cuda_stream");
    torch.sequence_word = find_sequence_word();
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++) {
        char symbol[NAME_MAX];
        snprintf(symbol, sizeof symbol, "aoti_torch_dtype_%s", dtypes[i].torch_name);
        torch.dtype_codes[i] = (int32_t(*)(void))dlsym(library, symbol);
    }
    return true;
}

void torch_observe(enum record_scope scope, struct observer_pair pair, bool needs_outputs, bool needs_inputs)
{
    const uint64_t always = 0x3ff0000000000000;
    struct callback callback = {pair, always, .needs_inputs = needs_inputs && torch.sequence_word,
                                .needs_outputs = needs_outputs && torch.sequence_word};
    callback.scopes[scope] = true;
    torch.add_callback(callback);
}

const char *record_name(const void *record)
{
    return torch.name(record);
}

struct node_number torch_next_node(void)
{
    return (struct node_number){torch.thread(), torch.sequence()};
}

bool record_node(const void *record, struct node_number *node)
{
    const uint64_t *words = (const uint64_t *)record + torch.sequence_word;
    if (torch.sequence_word)
        *node = (struct node_number){words[AT_FORWARD_THREAD], *words};
    return torch.sequence_word && *words != UINT64_MAX;
}

// Asking a sparse tensor, or a subclass's, could throw or run Python.
static bool is_plain(const struct boxed *value)
{
    const void *const *table = (const void *const *)(uintptr_t)torch.plain_table;
    int32_t device;
    return value->tag == TENSOR_TAG && *value->object == table + 2 && !torch.is_subclass(value) &&
           !torch.device(value, &device) && device == torch.cuda();
}

static bool read_tensor(const struct boxed *value, struct tensor *tensor)
{
    int64_t rank, *sizes, *strides, stored, offset;
    int32_t code;
    void *data;
    if (!is_plain(value) || torch.rank(value, &rank) || torch.sizes(value, &sizes) || torch.strides(value, &strides) ||
        torch.dtype(value, &code) || torch.data(value, &data) || !data || torch.storage_size(value, &stored) ||
        torch.storage_offset(value, &offset))
        return false;
    *tensor = (struct tensor){.address = (uintptr_t)data, .rank = (uint8_t)rank};
    for (int64_t i = 0; i < rank && rank <= TENSOR_RANK_MAX; i++) {
        tensor->shape[i] = (uint64_t)sizes[i];
        tensor->strides[i] = (uint64_t)strides[i];
    }
    for (const struct dtype *dtype = dtypes; dtype < dtypes + sizeof dtypes / sizeof *dtypes; dtype++)
        if (rank <= TENSOR_RANK_MAX && torch.dtype_codes[dtype - dtypes] &&
            torch.dtype_codes[dtype - dtypes]() == code) {
            memcpy(tensor->dtype, dtype->name, sizeof tensor->dtype);
            tensor->element_size = dtype->size;
            tensor->storage_start = tensor->address - (uint64_t)(offset * dtype->size);
            tensor->storage_end = tensor->storage_start + (uint64_t)stored;
            return true;
        }
    storage_doubt();
    return false;
}

size_t record_outputs(const void *record, struct tensor *tensors, size_t room)
{
    size_t count = 0;
    if (!torch.sequence_word || !torch.reads_tensors)
        return 0;
    const struct boxed *const *vector = (const struct boxed *const *)record + torch.sequence_word + AT_OUTPUTS;
    for (const struct boxed *value = vector[0]; value < vector[1] && count < room; value++)
        count += read_tensor(value, &tensors[count]);
    return count;
}

static void add_tensor(const struct boxed *value, struct tensor_list *tensors)
{
    size_t larger = 2 * tensors->capacity + 1;
    struct tensor *items = tensors->count < tensors->capacity ? NULL : realloc(tensors->items, larger * sizeof *items);
    if (items)
        *tensors = (struct tensor_list){items, tensors->count, larger, tensors->is_partial};
    if (tensors->count == tensors->capacity)
        tensors->is_partial = true;
    else
        tensors->count += read_tensor(value, &tensors->items[tensors->count]);
}

// A c10::detail::ListImpl has its table and its counts of references, and then a vector.
static void list_tensors(const struct boxed *first, const struct boxed *end, struct tensor_list *tensors)
{
    enum { AT_ELEMENTS = 2 };
    tensors->count = 0;
    tensors->is_partial = false;
    for (const struct boxed *value = first; value < end; value++) {
        if (value->tag == TENSOR_TAG || !torch.is_list(value)) {
            add_tensor(value, tensors);
            continue;
        }
        const struct boxed *const *vector = (const struct boxed *const *)value->object + AT_ELEMENTS;
        for (const struct boxed *element = vector[0]; element < vector[1]; element++)
            add_tensor(element, tensors);
    }
}

static bool reads_records(void)
{
    return torch.sequence_word && torch.reads_tensors;
}

void record_all_outputs(const void *record, struct tensor_list *tensors)
{
    const struct boxed *const *vector = (const struct boxed *const *)record + torch.sequence_word + AT_OUTPUTS;
    list_tensors(vector[0], reads_records() ? vector[1] : vector[0], tensors);
}

static size_t inputs_of(const void *record, const struct boxed **first)
{
    *first = ((const struct boxed *const *)record)[torch.sequence_word + AT_INPUTS];
    return reads_records() ? ((const size_t *)record)[torch.sequence_word + AT_INPUT_COUNT] : 0;
}

void record_inputs(const void *record, size_t most, struct tensor_list *tensors)
{
    const struct boxed *first;
    size_t count = inputs_of(record, &first);
    list_tensors(first, count ? first + (count < most ? count : most) : first, tensors);
}

bool record_starts_with_list(const void *record)
{
    const struct boxed *first;
    return inputs_of(record, &first) && torch.is_list(first);
}

void torch_current_stream(uint32_t device, void **stream)
{
    void *current;
    if (torch.current_stream && !torch.current_stream((int32_t)device, &current))
        *stream = current;
}
