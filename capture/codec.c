#include "capture/codec.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    DIGIT_BITS = 7,
    MORE_DIGITS = 1 << DIGIT_BITS,
    PARAMETERS_MAX = 32 << 10,
    TEXT_MAX = 1 << 20,
    FUSED_LINES_MAX = 1 << 16
};

uint64_t frame_checksum(const void *frame, size_t packed_size)
{
    size_t skipped = offsetof(struct frame, type);
    return XXH3_64bits((const char *)frame + skipped, sizeof(struct frame) - skipped + packed_size);
}

static void require(struct codec *codec, bool condition, const char *problem)
{
    if (!condition && !codec->problem)
        codec->problem = problem;
}

// Returns where the bytes are, or NULL after a problem.
static const void *pass_bytes(struct codec *codec, const void *bytes, size_t size)
{
    if (codec->input) {
        require(codec, size <= (size_t)(codec->end - codec->input), "a field runs past the record's end");
        if (codec->problem)
            return NULL;
        codec->input += size;
        return codec->input - size;
    }
    if (codec->output.count + size > codec->output.capacity) {
        codec->output.capacity = (codec->output.count + size) * 2;
        codec->output.items = reallocate(codec->output.items, codec->output.capacity, 1);
    }
    if (size && bytes)
        memcpy(codec->output.items + codec->output.count, bytes, size);
    codec->output.count += size;
    return bytes;
}

// Unsigned LEB128.
static uint64_t pass_number(struct codec *codec, uint64_t number, uint64_t most)
{
    uint64_t result = 0;
    for (unsigned shift = 0;; shift += DIGIT_BITS, number >>= DIGIT_BITS) {
        uint8_t next = (uint8_t)(number % MORE_DIGITS | (number >= MORE_DIGITS ? MORE_DIGITS : 0));
        require(codec, shift < 64, "a number is too long");
        const uint8_t *digit = pass_bytes(codec, &next, 1);
        if (!digit)
            return 0;
        result |= (uint64_t)(*digit % MORE_DIGITS) << shift;
        if (*digit < MORE_DIGITS)
            break;
    }
    require(codec, !codec->input || result <= most, "a number is beyond its limit");
    return codec->problem ? 0 : result;
}

#define UP_TO(field, most) ((field) = (__typeof__(field))pass_number(codec, (field), (most)))
#define NUMBER(field) UP_TO(field, (__typeof__(field))-1)

// A text's size counts its NUL, and is 0 for NULL.
static void text_up_to(struct codec *codec, const char **text, size_t most)
{
    size_t size = pass_number(codec, *text ? strlen(*text) + 1 : 0, most);
    *text = size ? pass_bytes(codec, *text, size) : NULL;
    if (*text && (*text)[size - 1]) {
        require(codec, false, "a text has no end");
        *text = NULL;
    }
}

static void optional_text(struct codec *codec, const char **text)
{
    text_up_to(codec, text, TEXT_MAX);
}

static void text(struct codec *codec, const char **text)
{
    optional_text(codec, text);
    require(codec, *text, "a name is missing");
}

static void host_call(struct codec *codec, struct host_call *call)
{
    optional_text(codec, &call->name);
    optional_text(codec, &call->function);
    optional_text(codec, &call->source.file);
    NUMBER(call->source.line);
    NUMBER(call->source.column);
}

static void device(struct codec *codec, struct device *device)
{
    NUMBER(device->ordinal);
    NUMBER(device->architecture);
    text(codec, &device->name);
    text(codec, &device->uuid);
    text(codec, &device->driver_version);
}

static void module(struct codec *codec, struct module *module)
{
    NUMBER(module->id);
    UP_TO(module->image_count, MODULE_IMAGES_MAX);
    struct image *images = codec->input ? arena_allocate(codec->arena, module->image_count, sizeof *images) : NULL;
    if (images)
        module->images = images;
    for (size_t i = 0; i < module->image_count; i++) {
        struct image image = module->images[i];
        NUMBER(image.size);
        image.bytes = pass_bytes(codec, image.bytes, image.size);
        // ELF readers want their input aligned.
        if (images && image.bytes)
            images[i] = (struct image){arena_copy(codec->arena, image.bytes, image.size), image.size};
    }
}

static void launch(struct codec *codec, struct launch *launch, struct references *references)
{
    NUMBER(launch->event);
    NUMBER(launch->ordinal);
    NUMBER(references->device);
    NUMBER(references->module);
    text(codec, &launch->kernel);
    for (size_t i = 0; i < COUNT_OF(launch->grid); i++)
        NUMBER(launch->grid[i]);
    for (size_t i = 0; i < COUNT_OF(launch->block); i++)
        NUMBER(launch->block[i]);
    NUMBER(launch->dynamic_shared_size);
    NUMBER(launch->cooperative);
    NUMBER(launch->clustered);
    UP_TO(launch->parameters_size, PARAMETERS_MAX);
    launch->parameters = pass_bytes(codec, launch->parameters, launch->parameters_size);
    optional_text(codec, &launch->obstacle);
    host_call(codec, &launch->call);
}

static void transfer(struct codec *codec, struct transfer *transfer)
{
    NUMBER(transfer->event);
    UP_TO(transfer->kind, TRANSFER_NOTHING);
    NUMBER(transfer->destination);
    NUMBER(transfer->source);
    NUMBER(transfer->size);
    NUMBER(transfer->rows);
    NUMBER(transfer->destination_pitch);
    NUMBER(transfer->source_pitch);
    UP_TO(transfer->poison_tag, POISON_TAGS - 1);
    host_call(codec, &transfer->call);
}

static void allocations(struct codec *codec, struct snapshot *snapshot)
{
    uint64_t count = pass_number(codec, snapshot->allocations.count, ALLOCATIONS_MAX), previous = 0;
    for (size_t i = 0; i < count && !codec->problem; i++) {
        struct allocation allocation = codec->input ? (struct allocation){0} : snapshot->allocations.items[i];
        NUMBER(allocation.base);
        UP_TO(allocation.size, UINT64_MAX - allocation.base);
        NUMBER(allocation.host_visible);
        require(codec, allocation.base >= previous, "its allocations are out of order");
        previous = allocation.base;
        if (codec->input && !codec->problem)
            snapshot_put_allocation(snapshot, allocation);
    }
}

static void symbols(struct codec *codec, struct snapshot *snapshot)
{
    uint64_t count = pass_number(codec, snapshot->symbols.count, SYMBOLS_MAX);
    for (size_t i = 0; i < count && !codec->problem; i++) {
        struct located_symbol symbol = codec->input ? (struct located_symbol){0} : snapshot->symbols.items[i];
        text(codec, &symbol.name);
        NUMBER(symbol.address);
        if (codec->input && !codec->problem)
            snapshot_put_symbol(snapshot, symbol.name, symbol.address);
    }
}

static void snapshot(struct codec *codec, struct snapshot *snapshot)
{
    struct outcome *outcome = &snapshot->outcome;
    allocations(codec, snapshot);
    symbols(codec, snapshot);
    optional_text(codec, &snapshot->unreadable);
    optional_text(codec, &outcome->problem);
    NUMBER(outcome->printed_known);
    NUMBER(outcome->printed_size);
    outcome->printed = pass_bytes(codec, outcome->printed, outcome->printed_size);
    if (codec->input && !codec->problem)
        snapshot_put_outcome(snapshot, *outcome);
    for (size_t i = 0; i < QUESTION_COUNT; i++)
        UP_TO(snapshot->answers[i], ANSWER_YES);
}

// A launch's record ends early when it has no disassembly, range or cluster size.
static void last_fields(struct codec *codec, struct launch *launch, struct snapshot *snapshot)
{
    const char *disassembly = snapshot->disassembly;
    if (codec->input ? codec->input != codec->end : disassembly || launch->call.range || launch->cluster[0])
        text_up_to(codec, &disassembly, RECORD_BYTES_MAX);
    if (codec->input ? codec->input != codec->end : launch->call.range || launch->cluster[0])
        optional_text(codec, &launch->call.range);
    if (codec->input ? codec->input != codec->end : launch->cluster[0] != 0)
        for (size_t i = 0; i < COUNT_OF(launch->cluster); i++)
            NUMBER(launch->cluster[i]);
    if (codec->input && !codec->problem)
        snapshot_put_disassembly(snapshot, disassembly);
}

static void screening(struct codec *codec, struct screening *screening)
{
    NUMBER(screening->done);
    UP_TO(screening->economy, ECONOMY_FLOOD);
    NUMBER(screening->after_skips);
    UP_TO(screening->count, MAX_NOMINATED);
    for (size_t i = 0; i < screening->count; i++)
        NUMBER(screening->blocks[i]);
    optional_text(codec, &screening->lack);
    NUMBER(screening->scanned);
    NUMBER(screening->afterwards);
    UP_TO(screening->sighting_count, MAX_NOMINATED);
    for (size_t i = 0; i < screening->sighting_count; i++) {
        NUMBER(screening->sightings[i].place);
        NUMBER(screening->sightings[i].pattern);
        NUMBER(screening->sightings[i].inherited);
    }
    if (codec->input ? codec->input != codec->end : screening->has_run)
        NUMBER(screening->has_run);
}

static void source_line(struct codec *codec, struct source_line *source)
{
    optional_text(codec, &source->file);
    NUMBER(source->line);
}

static void names(struct codec *codec, struct names *names)
{
    optional_text(codec, &names->op);
    optional_text(codec, &names->module);
    source_line(codec, &names->origin);
    source_line(codec, &names->package);
    NUMBER(names->has_step);
    NUMBER(names->step);
    NUMBER(names->operation);
    NUMBER(names->peaks);
}

// What is read is in the codec's arena.
static void fused_lines(struct codec *codec, struct launch *launch)
{
    UP_TO(launch->fused_count, FUSED_LINES_MAX);
    struct fused_line *read = codec->input ? arena_allocate(codec->arena, launch->fused_count, sizeof *read) : NULL;
    launch->fused = read ? read : launch->fused;
    for (size_t i = 0; i < launch->fused_count; i++) {
        struct fused_line fused = launch->fused[i];
        NUMBER(fused.line);
        optional_text(codec, &fused.deed);
        names(codec, &fused.names);
        if (read)
            read[i] = fused;
    }
}

static void byte_run(struct codec *codec, struct byte_run *run)
{
    NUMBER(run->start);
    NUMBER(run->end);
    require(codec, run->start <= run->end, "a range ends before it starts");
}

static void hazard(struct codec *codec, struct hazard *hazard)
{
    UP_TO(hazard->kind, HAZARD_REFUSED);
    byte_run(codec, &hazard->array);
    host_call(codec, &hazard->call);
    names(codec, &hazard->call.names);
    optional_text(codec, &hazard->kernel);
    NUMBER(hazard->stream);
    NUMBER(hazard->other_stream);
    UP_TO(hazard->run_count, HAZARD_RUNS);
    for (size_t i = 0; i < hazard->run_count; i++)
        byte_run(codec, &hazard->runs[i]);
}

// What is read is in the codec's arena.
static void hazards(struct codec *codec, struct launch *launch)
{
    UP_TO(launch->hazard_count, HAZARDS_MAX);
    struct hazard *read = codec->input ? arena_allocate(codec->arena, launch->hazard_count, sizeof *read) : NULL;
    launch->hazards = read ? read : launch->hazards;
    for (size_t i = 0; i < launch->hazard_count; i++) {
        struct hazard written = launch->hazards[i];
        hazard(codec, read ? &read[i] : &written);
    }
}

static void tensor(struct codec *codec, struct tensor *tensor)
{
    const char *dtype = tensor->dtype;
    NUMBER(tensor->event);
    NUMBER(tensor->operation);
    NUMBER(tensor->address);
    NUMBER(tensor->storage_end);
    text_up_to(codec, &dtype, sizeof tensor->dtype);
    if (codec->input && dtype)
        memcpy(tensor->dtype, dtype, strlen(dtype));
    NUMBER(tensor->element_size);
    UP_TO(tensor->rank, TENSOR_RANK_MAX);
    for (size_t axis = 0; axis < tensor->rank; axis++) {
        NUMBER(tensor->shape[axis]);
        NUMBER(tensor->strides[axis]);
    }
}

void codec_record(struct codec *codec, struct record *record, struct references *references)
{
    switch (record->type) {
    case RECORD_RUN:
        text(codec, &record->run.program);
        NUMBER(record->run.id);
        NUMBER(record->run.all_blocks);
        NUMBER(record->run.whole);
        break;
    case RECORD_DEVICE: device(codec, &record->device); break;
    case RECORD_MODULE:
        NUMBER(record->architecture);
        module(codec, &record->module);
        break;
    case RECORD_LAUNCH:
        launch(codec, &record->launch, references);
        snapshot(codec, record->snapshot);
        last_fields(codec, &record->launch, record->snapshot);
        break;
    case RECORD_SCREENING: screening(codec, &record->launch.screening); break;
    case RECORD_NAMES:
        names(codec, &record->launch.call.names);
        fused_lines(codec, &record->launch);
        break;
    case RECORD_HAZARDS: hazards(codec, &record->launch); break;
    case RECORD_TENSOR: tensor(codec, &record->tensor); break;
    case RECORD_SKIP:
        launch(codec, &record->launch, references);
        NUMBER(record->count);
        if (codec->input ? codec->input != codec->end : record->timed.launches) {
            NUMBER(record->timed.launches);
            NUMBER(record->timed.nanoseconds);
        }
        break;
    case RECORD_TRANSFER:
        transfer(codec, &record->transfer);
        if (pass_number(codec, record->snapshot != NULL, true) && record->snapshot)
            snapshot(codec, record->snapshot);
        else
            record->snapshot = NULL;
        break;
    case RECORD_UNLOAD: NUMBER(record->module.id); break;
    case RECORD_EXCERPT:
        text(codec, &record->excerpt.file);
        NUMBER(record->excerpt.line);
        text(codec, &record->excerpt.text);
        break;
    case RECORD_GAP: text(codec, &record->gap); break;
    case RECORD_END: NUMBER(record->count); break;
    case RECORD_PAGES: break;
    }
    require(codec, codec->input == codec->end, "it has bytes after its last field");
}

void codec_page(struct codec *codec, bool *after, uint64_t *address, const uint8_t **bytes, const void **known)
{
    enum { AFTER = 1, TRIMMED = 2 };
    uint64_t flags = pass_number(codec, (*after ? AFTER : 0) | (*known ? TRIMMED : 0), AFTER | TRIMMED);
    *after = flags & AFTER;
    *address = pass_number(codec, *address >> PAGE_BITS, UINT64_MAX >> PAGE_BITS) << PAGE_BITS;
    *bytes = pass_bytes(codec, *bytes, PAGE_BYTES);
    *known = flags & TRIMMED ? pass_bytes(codec, *known, sizeof(byte_set)) : NULL;
}
