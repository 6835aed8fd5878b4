#include "engine/compare/recording.h"
#include "ieee/format.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static uint64_t with_text(uint64_t hash, const char *text)
{
    return hash_pair(hash, text && *text ? hash_text(text) : 0);
}

static uint64_t with_line(uint64_t hash, struct source_line line)
{
    return hash_pair(with_text(hash, line.file), line.line);
}

uint64_t site_identity(const struct launch_site *site)
{
    const struct names *names = &site->call.names;
    uint64_t hash = hash_pair(hash_bytes(site->grid, sizeof site->grid), hash_bytes(site->block, sizeof site->block));
    hash = with_text(with_text(hash_pair(hash, site->code + site->deed), site->kernel), site->call.function);
    hash = with_line(with_line(with_line(hash, site->call.source), names->origin), names->package);
    return with_text(with_text(hash, names->op), names->module);
}

const char *capture_path(struct arena *arena, const char *digests, uint64_t identity, uint64_t turn)
{
    return arena_format(arena, "%s-%" PRIx64 "-%" PRIu64 ".fpw", digests, identity, turn);
}

// A dash stands for no text. Bytes that could part two words, or upset a terminal, are written as in a URL.
static void put_text(FILE *file, const char *text)
{
    fputs(text && *text ? " " : " -", file);
    for (const char *at = text; at && *at; at++)
        if (*at <= ' ' || *at > '~' || *at == '%' || (*at == '-' && at == text))
            fprintf(file, "%%%02x", (unsigned char)*at);
        else
            fputc(*at, file);
}

static void put_line(FILE *file, struct source_line line)
{
    put_text(file, line.file);
    fprintf(file, " %u", line.line);
}

void recording_start(struct recording_writer *writer, const char *program, bool has_sketches)
{
    fprintf(writer->file, RECORDING_MAGIC "%d\nprogram", RECORDING_VERSION);
    put_text(writer->file, program);
    fputs(has_sketches ? "\nsketches\n" : "\n", writer->file);
}

void recording_add_device(struct recording_writer *writer, const struct device *device)
{
    fputs("device", writer->file);
    put_text(writer->file, device->name);
    put_text(writer->file, device->uuid);
    put_text(writer->file, device->driver_version);
    fprintf(writer->file, " %u %u\n", device->ordinal, device->architecture);
}

uint32_t recording_add_site(struct recording_writer *writer, const struct launch_site *site)
{
    FILE *file = writer->file;
    const struct host_call *call = &site->call;
    LIST_ADD(writer->turns, 0);
    fprintf(file, "site %zu %s", writer->turns.count, deed_names[site->deed]);
    put_text(file, site->kernel);
    fprintf(file, " %u %u %u %u %u %u %" PRIx64 " %d %d", site->grid[0], site->grid[1], site->grid[2], site->block[0],
            site->block[1], site->block[2], site->code, site->is_generated, site->has_atomics);
    put_line(file, site->atomic);
    put_text(file, call->name);
    put_text(file, call->function);
    put_line(file, call->source);
    put_text(file, call->names.op);
    put_text(file, call->names.module);
    put_line(file, call->names.origin);
    put_line(file, call->names.package);
    fprintf(file, " %" PRIx64 " %d\n", site->mark, call->names.has_step);
    return (uint32_t)writer->turns.count;
}

static void put_field(FILE *file, char letter, uint64_t value)
{
    if (value)
        fprintf(file, " %c%" PRIx64, letter, value);
}

static void put_digest(FILE *file, const struct digest *digest)
{
    fprintf(file, "o %u", digest->place);
    put_text(file, digest->type);
    fprintf(file, " %" PRIu64 " %" PRIx64, digest->size, digest->value);
    if (digest->has_before)
        fprintf(file, is_changed(digest) ? " b%" PRIx64 : " =", digest->before);
    put_field(file, 'p', digest->addresses);
    put_field(file, 'g', digest->garbage);
    put_field(file, 'l', digest->layout);
    put_field(file, 'u', digest->is_unsure);
    put_field(file, '@', digest->address);
    const struct sketch *sketch = digest->sketch;
    if (sketch)
        fprintf(file, " s%" PRIx64 " %" PRIx64 " %" PRIx64, sketch->bag, sketch->specials,
                double_bits(sketch->squares));
    for (unsigned i = 0; sketch && i < SKETCH_BUCKETS; i++)
        fprintf(file, " %" PRIx64, double_bits(sketch->buckets[i]));
    fputc('\n', file);
}

uint64_t recording_add_work(struct recording_writer *writer, const struct work_record *work)
{
    FILE *file = writer->file;
    if (work->step != writer->step)
        fprintf(file, "step %" PRIu64 "\n", writer->step = work->step);
    if (work->thread != writer->thread)
        fprintf(file, "thread %u\n", writer->thread = work->thread);
    fprintf(file, "w %" PRIu64 " %" PRIx64 " %d", work->number, work->arguments, work->is_partial);
    for (const struct turn_at_site *launch = work->launches; launch < work->launches + work->launch_count; launch++) {
        uint32_t *latest = &writer->turns.items[launch->site - 1];
        fprintf(file, launch->turn == *latest + 1 ? " %u" : " %u:%u", launch->site, launch->turn);
        *latest = launch->turn;
    }
    fputc('\n', file);
    for (uint32_t i = 0; i < work->output_count; i++)
        put_digest(file, &work->outputs[i]);
    return writer->works++;
}

void recording_mark_crowded(struct recording_writer *writer, uint64_t position)
{
    fprintf(writer->file, "crowded %" PRIu64 "\n", position);
}

void recording_add_gap(struct recording_writer *writer, const char *text)
{
    fputs("gap", writer->file);
    put_text(writer->file, text);
    fputc('\n', writer->file);
}

void recording_finish(struct recording_writer *writer)
{
    fprintf(writer->file, "end %" PRIu64 "\n", writer->works);
    free(writer->turns.items);
}
