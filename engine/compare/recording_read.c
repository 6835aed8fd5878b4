#include "engine/compare/recording.h"
#include "ieee/number.h"
#include "report/sources.h"

#include <stdlib.h>
#include <string.h>

enum { DECIMAL = 10, HEXADECIMAL = 16, WORK_OUTPUTS_MAX = 4096 };
static const size_t RECORDING_BYTES_MAX = (size_t)2 << 30;

struct reader {
    struct recording *recording;
    const char *at, *end; // of the line
    bool is_bad, has_ended;
    uint64_t step;
    uint32_t thread;
    LIST(uint32_t) turns;
    LIST(struct digest) outputs; // of the latest work
};

static bool is_space(char character)
{
    return character == ' ' || character == '\t' || character == '\r';
}

static bool has_more(struct reader *reader)
{
    while (reader->at < reader->end && is_space(*reader->at))
        reader->at++;
    return reader->at < reader->end;
}

static size_t word_length(struct reader *reader)
{
    size_t length = 0;
    for (has_more(reader); reader->at + length < reader->end && !is_space(reader->at[length]);)
        length++;
    return length;
}

static bool take_word(struct reader *reader, const char *word)
{
    bool is_there = word_length(reader) == strlen(word) && memcmp(reader->at, word, strlen(word)) == 0;
    reader->at += is_there ? strlen(word) : 0;
    return is_there;
}

// HEXADECIMAL for any other character.
static unsigned digit_of(char character)
{
    return character >= '0' && character <= '9'   ? (unsigned)(character - '0')
           : character >= 'a' && character <= 'f' ? (unsigned)(character - 'a') + DECIMAL
                                                  : HEXADECIMAL;
}

static uint64_t take_number(struct reader *reader, unsigned base, uint64_t most)
{
    uint64_t number = 0;
    reader->is_bad |= !has_more(reader) || digit_of(*reader->at) >= base;
    for (; reader->at < reader->end && digit_of(*reader->at) < base; reader->at++)
        reader->is_bad |= __builtin_mul_overflow(number, base, &number) ||
                          __builtin_add_overflow(number, digit_of(*reader->at), &number);
    reader->is_bad |= number > most || (reader->at < reader->end && !is_space(*reader->at) && *reader->at != ':');
    return reader->is_bad ? 0 : number;
}

static uint32_t take_count(struct reader *reader)
{
    return (uint32_t)take_number(reader, DECIMAL, UINT32_MAX);
}

static uint64_t take_bits(struct reader *reader)
{
    return take_number(reader, HEXADECIMAL, UINT64_MAX);
}

static bool take_flag(struct reader *reader)
{
    return take_number(reader, DECIMAL, 1);
}

static const char *take_text(struct reader *reader)
{
    if (take_word(reader, "-"))
        return NULL;
    size_t length = word_length(reader);
    char *text = arena_allocate(&reader->recording->arena, length + 1, 1), *out = text;
    reader->is_bad |= !length;
    for (const char *end = reader->at + length; reader->at < end; reader->at++) {
        const char *at = reader->at;
        bool is_escape = *at == '%' && end - at > 2 && digit_of(at[1]) < HEXADECIMAL && digit_of(at[2]) < HEXADECIMAL;
        *out++ = (char)(is_escape ? digit_of(at[1]) * HEXADECIMAL + digit_of(at[2]) : (unsigned char)*at);
        reader->at += is_escape ? 2 : 0;
    }
    return text;
}

static const char *take_name(struct reader *reader)
{
    const char *text = take_text(reader);
    return text ? text : "";
}

static struct source_line take_line(struct reader *reader)
{
    const char *file = take_text(reader);
    return (struct source_line){file, take_count(reader), 0};
}

static void read_device(struct reader *reader)
{
    struct device device;
    device.name = take_name(reader);
    device.uuid = take_name(reader);
    device.driver_version = take_name(reader);
    device.ordinal = take_count(reader);
    device.architecture = take_count(reader);
    if (!reader->recording->device)
        reader->recording->device = arena_copy(&reader->recording->arena, &device, sizeof device);
}

static void read_site(struct reader *reader)
{
    struct launch_site site = {0};
    struct host_call *call = &site.call;
    reader->is_bad |= take_count(reader) != reader->turns.count + 1;
    while (site.deed < DEED_COUNT && !take_word(reader, deed_names[site.deed]))
        site.deed++;
    reader->is_bad |= site.deed == DEED_COUNT;
    site.kernel = take_name(reader);
    for (unsigned i = 0; i < 2 * COUNT_OF(site.grid); i++)
        (i < COUNT_OF(site.grid) ? site.grid : site.block)[i % COUNT_OF(site.grid)] = take_count(reader);
    site.code = take_bits(reader);
    site.is_generated = take_flag(reader);
    site.has_atomics = take_flag(reader);
    site.atomic = take_line(reader);
    call->name = take_name(reader);
    call->function = take_text(reader);
    call->source = take_line(reader);
    call->names.op = take_text(reader);
    call->names.module = take_text(reader);
    call->names.origin = take_line(reader);
    call->names.package = take_line(reader);
    site.mark = take_bits(reader);
    call->names.has_step = take_flag(reader);
    site.kernel_hash = site.deed == DEED_LAUNCH ? hash_text(site.kernel) : site.deed;
    site.layer_hash = hash_pair(hash_text(call->names.op ? call->names.op : ""),
                                hash_text(call->names.module ? call->names.module : ""));
    LIST_ADD(reader->recording->sites, site);
    LIST_ADD(reader->turns, 0);
}

static void end_work(struct reader *reader)
{
    struct recording *recording = reader->recording;
    if (!reader->outputs.count)
        return;
    struct work_record *work = &recording->works.items[recording->works.count - 1];
    work->output_count = (uint32_t)reader->outputs.count;
    work->outputs = arena_copy(&recording->arena, reader->outputs.items, work->output_count * sizeof *work->outputs);
    reader->outputs.count = 0;
}

static void read_work(struct reader *reader)
{
    struct recording *recording = reader->recording;
    struct turn_at_site launches[WORK_LAUNCHES];
    struct work_record work = {.thread = reader->thread, .step = reader->step, .position = recording->works.count};
    end_work(reader);
    work.number = take_number(reader, DECIMAL, INT64_MAX);
    work.arguments = take_bits(reader);
    work.is_partial = take_flag(reader);
    do {
        uint32_t site = (uint32_t)take_number(reader, DECIMAL, reader->turns.count);
        reader->is_bad |= !site;
        if (!site)
            return;
        bool has_turn = reader->at < reader->end && *reader->at == ':';
        reader->at += has_turn;
        reader->turns.items[site - 1] = has_turn ? take_count(reader) : reader->turns.items[site - 1] + 1;
        launches[work.launch_count++] = (struct turn_at_site){site, reader->turns.items[site - 1]};
    } while (work.launch_count < WORK_LAUNCHES && has_more(reader));
    work.launches = arena_copy(&recording->arena, launches, work.launch_count * sizeof *launches);
    LIST_ADD(recording->works, work);
}

static const struct sketch *take_sketch(struct reader *reader)
{
    struct sketch *sketch = arena_allocate(&reader->recording->arena, 1, sizeof *sketch);
    sketch->bag = take_bits(reader);
    sketch->specials = take_bits(reader);
    sketch->squares = number_value(TYPE_F64, take_bits(reader));
    for (unsigned i = 0; i < SKETCH_BUCKETS; i++)
        sketch->buckets[i] = number_value(TYPE_F64, take_bits(reader));
    return sketch;
}

static void read_output(struct reader *reader)
{
    struct digest digest = {.place = take_count(reader)};
    size_t length = take_word(reader, "-") ? 0 : word_length(reader);
    memcpy(digest.type, reader->at, MIN(length, sizeof digest.type - 1));
    reader->at += length;
    digest.size = take_number(reader, DECIMAL, UINT64_MAX);
    digest.value = take_bits(reader);
    while (!reader->is_bad && has_more(reader)) {
        char letter = *reader->at++;
        digest.has_before |= letter == '=' || letter == 'b';
        switch (letter) {
        case '=': digest.before = digest.value; break;
        case 'b': digest.before = take_bits(reader); break;
        case 'p': digest.addresses = take_bits(reader); break;
        case 'g': digest.garbage = take_bits(reader); break;
        case 'l': digest.layout = take_bits(reader); break;
        case 'u': digest.is_unsure = take_flag(reader); break;
        case '@': digest.address = take_bits(reader); break;
        case 's': digest.sketch = take_sketch(reader); break;
        default: reader->is_bad = true;
        }
    }
    reader->is_bad |=
        length >= sizeof digest.type || !reader->recording->works.count || reader->outputs.count == WORK_OUTPUTS_MAX;
    if (!reader->is_bad)
        LIST_ADD(reader->outputs, digest);
}

static void read_crowded(struct reader *reader)
{
    uint64_t position = take_number(reader, DECIMAL, UINT64_MAX);
    reader->is_bad |= position >= reader->recording->works.count;
    if (!reader->is_bad)
        reader->recording->works.items[position].is_crowded = true;
}

static void read_line(struct reader *reader)
{
    struct recording *recording = reader->recording;
    reader->is_bad = reader->has_ended;
    if (take_word(reader, "o"))
        read_output(reader);
    else if (take_word(reader, "w"))
        read_work(reader);
    else if (take_word(reader, "site"))
        read_site(reader);
    else if (take_word(reader, "step"))
        reader->step = take_number(reader, DECIMAL, INT64_MAX);
    else if (take_word(reader, "thread"))
        reader->thread = take_count(reader);
    else if (take_word(reader, "crowded"))
        read_crowded(reader);
    else if (take_word(reader, "program"))
        recording->program = take_name(reader);
    else if (take_word(reader, "sketches"))
        recording->has_sketches = true;
    else if (take_word(reader, "device"))
        read_device(reader);
    else if (take_word(reader, "gap"))
        LIST_ADD(recording->gaps, take_name(reader));
    else if (take_word(reader, "end"))
        reader->is_bad |= !(reader->has_ended = take_number(reader, DECIMAL, UINT64_MAX) == recording->works.count);
    reader->is_bad |= has_more(reader);
}

static const char *read_heading(struct reader *reader)
{
    bool is_ours = take_word(reader, "fpwatch") && take_word(reader, "digests");
    uint32_t version = take_count(reader);
    if (!is_ours || reader->is_bad || (version == RECORDING_VERSION && has_more(reader)))
        return "it is not a file of digests; fpwatch run --digests=FILE makes one";
    return version == RECORDING_VERSION
               ? NULL
               : arena_format(&reader->recording->arena, "it has format %u, and this fpwatch reads format %d", version,
                              RECORDING_VERSION);
}

static int compare_works(const void *first, const void *second)
{
    const struct work_record *a = first, *b = second;
    return a->number != b->number ? (a->number > b->number) - (a->number < b->number)
                                  : (a->position > b->position) - (a->position < b->position);
}

const char *recording_read(struct recording *recording, const char *text, size_t size)
{
    struct reader reader = {recording, .is_bad = false};
    const char *problem = NULL;
    bool has_heading = false;
    recording->program = "";
    for (size_t start = byte_order_mark_size(text, size), line = 1; start < size && !problem; line++) {
        const char *newline = memchr(text + start, '\n', size - start);
        reader.at = text + start;
        reader.end = newline ? newline : text + size;
        start = (size_t)(reader.end - text) + 1;
        // A writer that was killed may have left part of a line.
        if (!has_more(&reader) || (!newline && has_heading && !reader.has_ended && *reader.at != 'e'))
            continue;
        if (has_heading)
            read_line(&reader);
        else
            problem = read_heading(&reader);
        has_heading = true;
        if (!problem && reader.is_bad)
            problem = arena_format(&recording->arena, "line %zu is damaged", line);
    }
    end_work(&reader);
    if (!reader.has_ended && recording->works.count)
        recording->works.count--;
    if (!reader.has_ended)
        LIST_ADD(recording->gaps, "its digests are cut short");
    if (recording->works.count)
        qsort(recording->works.items, recording->works.count, sizeof *recording->works.items, compare_works);
    free(reader.turns.items);
    free(reader.outputs.items);
    return has_heading ? problem : "it is empty";
}

const char *recording_load(struct recording *recording, const char *path)
{
    struct image file = {0};
    const char *problem = map_file(path, &file);
    if (!problem)
        problem = file.size > RECORDING_BYTES_MAX ? "it is larger than 2 GiB"
                                                  : recording_read(recording, file.size ? file.bytes : "", file.size);
    unmap_file(file);
    return problem;
}

void recording_release(struct recording *recording)
{
    free(recording->sites.items);
    free(recording->works.items);
    free(recording->gaps.items);
    arena_release(&recording->arena);
    *recording = (struct recording){0};
}
