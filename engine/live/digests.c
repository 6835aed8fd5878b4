#include "engine/live/digests.h"
#include "engine/compare/kernels.h"
#include "engine/live/live.h"
#include "ieee/number.h"
#include "report/folder.h"
#include "report/outcome.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { USES_KEPT = 256, NAMES_TRIED = 1 << 16 };

struct use {
    uint64_t tick, position, stream;
    uint32_t clock; // the stream's place in struct order
    bool changes, is_marked;
};

// An allocation, or a tensor that kernels outside operators are handed.
struct array {
    bool is_fresh; // nothing is known to have been written to it
    uint64_t garbage;
    LIST(struct use) uses; // the latest
};

struct logged_site {
    uint64_t identity;
    const char *kernel; // NULL for a transfer
};

struct digest_log {
    struct publisher *publisher;
    struct wire_shared *shared;
    const char *path, *wanted; // the second is NULL unless `fpwatch compare` runs the program
    struct recording_writer writer;
    struct kernel_reader *kernels;
    struct table numbers, devices, arrays;
    LIST(struct logged_site) sites;
    struct wire_work work;
    LIST(struct wire_output) outputs;
    struct arena arena;
};

// The first process of a command to ask for a name gets it.
static bool claim(struct arena *arena, const struct job *job, const char *path)
{
    if (!job_is_led(job) || !job_open_registry(job))
        return true;
    int file = open(arena_format(arena, "%s/digests-%" PRIx64, job->registry, hash_text(path)),
                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    return file >= 0 ? close(file) == 0 : errno != EEXIST;
}

static const char *choose_path(struct arena *arena, const struct publisher *publisher)
{
    const char *pattern = publisher->options->digests;
    struct rank rank = publisher->process.rank;
    if (is_one_of_several(rank) && !strstr(pattern, "%r") && !strstr(pattern, "%p"))
        pattern = arena_format(arena, "%s.rank%%r", pattern);
    const char *first = folder_name(arena, pattern, publisher->watched->pid, rank), *path = first;
    for (unsigned next = 2; first && next < NAMES_TRIED && !claim(arena, &publisher->watched->job, path); next++)
        path = arena_format(arena, "%s.%u", first, next);
    return path;
}

static const char *create(const char *path, FILE **file)
{
    struct image old = {0};
    bool is_foreign =
        !map_file(path, &old) && old.size &&
        !memmem(old.bytes, MIN(old.size, 2 * strlen(RECORDING_MAGIC)), RECORDING_MAGIC, strlen(RECORDING_MAGIC));
    unmap_file(old);
    if (is_foreign)
        return "it is some other file";
    // Opening a pipe that nobody reads would hold the program up for good.
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK, S_IRUSR | S_IWUSR);
    *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    return *file ? NULL : strerror(errno);
}

struct digest_log *digest_log_open(struct publisher *publisher, struct wire_shared *shared)
{
    struct digest_log *log = allocate(1, sizeof *log);
    *log = (struct digest_log){publisher, shared, .wanted = getenv(WANTED_VARIABLE)};
    log->path = choose_path(&log->arena, publisher);
    const char *problem = log->path ? create(log->path, &log->writer.file) : "% must be followed by p, r, h or %";
    if (!problem) {
        log->kernels = kernels_create();
        recording_start(&log->writer, publisher->watched->program, publisher->options->sketches);
        return log;
    }
    publisher_add_gap(publisher, arena_format(&log->arena, "cannot write the digests to %s: %s",
                                              log->path ? log->path : publisher->options->digests, problem));
    arena_release(&log->arena);
    free(log);
    return NULL;
}

static uint64_t mark_of(struct sources *sources, const struct host_call *call)
{
    const struct source_line lines[] = {call->names.origin.file ? call->names.origin : call->source,
                                        call->names.package};
    uint64_t mark = 0;
    for (const struct source_line *line = lines; line < lines + COUNT_OF(lines); line++) {
        const char *text = sources_line(sources, line->file, line->line);
        if (line->file)
            mark = hash_pair(mark, text ? hash_text(text + strspn(text, " \t")) : line->line);
    }
    return mark;
}

// Each parameter is given its own position, which then comes back as its tensor's address.
static void plan_outputs(struct digest_board *board, struct compiled *compiled, const struct wire_names *where)
{
    static uint64_t positions[WIRE_PARAMETERS_MAX / sizeof(uint64_t)];
    for (size_t i = 0; i < COUNT_OF(positions) && !positions[COUNT_OF(positions) - 1]; i++)
        positions[i] = i;
    struct launch launch = {.parameters = (const uint8_t *)positions, .parameters_size = sizeof positions};
    board->output_count = (uint32_t)compiled_outputs(compiled, where, &launch, board->outputs, PLAN_OUTPUTS);
}

// The variable has the file's name, and then a site's identity and a turn for each launch.
static void post_wanted(struct digest_log *log, uint32_t number)
{
    struct digest_board *board = &log->shared->board;
    const char *name = basename(log->path), *at = log->wanted;
    if (!at || strncmp(at, name, strlen(name)) != 0 || at[strlen(name)] != ' ')
        return;
    at += strlen(name);
    for (char *end; *at == ' ' && board->wanted_count < WANTED_MAX; at = end) {
        uint64_t identity = strtoull(at + 1, &end, 16), turn = strtoull(end, &end, 16);
        if (identity != log->sites.items[number - 1].identity)
            continue;
        board->wanted[board->wanted_count] = (struct turn_at_site){number, (uint32_t)turn};
        board->wanted_count++;
    }
}

uint32_t digest_log_site(struct digest_log *log, struct compiled *compiled, const struct wire_launch *message,
                         const struct launch *launch)
{
    if (!log)
        return 0;
    struct launch_site site = {(enum deed)(message->ordinal % DEED_COUNT), .call = launch->call};
    site.kernel = site.deed == DEED_LAUNCH ? launch->kernel : launch->call.name;
    site.mark = mark_of(&log->publisher->base.sources, &launch->call);
    memcpy(site.grid, launch->grid, sizeof site.grid);
    memcpy(site.block, launch->block, sizeof site.block);
    log->shared->board.format = SKETCH_NONE;
    log->shared->board.output_count = log->shared->board.variable_count = 0;
    if (site.deed == DEED_LAUNCH && launch->module) {
        kernels_describe(log->kernels, launch, &site, &log->shared->board);
        plan_outputs(&log->shared->board, compiled, &message->call.names);
        site.is_generated = message->call.names.graph_line || message->call.names.fusion;
    }
    if (site.deed == DEED_LAUNCH && launch->device && !table_get(&log->devices, launch->device->ordinal)) {
        *table_at(&log->devices, launch->device->ordinal) = log;
        recording_add_device(&log->writer, launch->device);
    }
    uint64_t identity = site_identity(&site);
    void **number = table_at(&log->numbers, identity);
    if (!*number) {
        *number = (void *)(uintptr_t)recording_add_site(&log->writer, &site);
        LIST_ADD(log->sites, (struct logged_site){identity, site.deed == DEED_LAUNCH ? site.kernel : NULL});
        post_wanted(log, (uint32_t)(uintptr_t)*number);
    }
    return (uint32_t)(uintptr_t)*number;
}

void digest_log_capture(struct digest_log *log, const struct wire_launch *message, const struct launch *launch)
{
    if (!log)
        return;
    struct live_event event = {log->shared, launch, .held = true};
    struct snapshot *snapshot = live_snapshot(&event);
    FILE *file = fopen(
        capture_path(&log->arena, log->path, log->sites.items[message->slot - 1].identity, launch->ordinal), "we");
    if (file) {
        kernels_capture(log->kernels, launch, snapshot, file);
        fclose(file);
    }
    live_release(&event, false);
    snapshot_free(snapshot);
}

static struct array *array_at(struct digest_log *log, uint64_t address)
{
    void **array = table_at(&log->arrays, address);
    return *array = *array ? *array : arena_allocate(&log->arena, 1, sizeof(struct array));
}

// What an allocation holds when a kernel first gets it stays there for good, wherever nothing writes. Of a tensor or of
// the host's memory, nothing is known from one launch to the next.
static uint64_t garbage_under(struct digest_log *log, const struct wire_output *output, const struct digest *digest,
                              enum deed deed)
{
    if (!output->allocation_size)
        return digest->has_before ? digest->before - output->words[WORD_ADDRESSES_BEFORE] : 0;
    const struct array *source = output->source ? array_at(log, output->source) : NULL;
    struct array *array = array_at(log, output->allocation);
    uint64_t brought = !source ? 0 : source->is_fresh ? digest->value : source->garbage;
    if (deed == DEED_DOWNLOAD)
        return array->garbage;
    if (deed == DEED_LAUNCH && array->is_fresh)
        array->garbage = digest->before - output->words[WORD_ADDRESSES_BEFORE];
    else if (deed != DEED_LAUNCH)
        array->garbage = brought + (output->size == output->allocation_size ? 0 : array->garbage);
    array->is_fresh &= deed != DEED_LAUNCH && output->size != output->allocation_size;
    return deed == DEED_LAUNCH ? array->garbage : source && !source->is_fresh ? brought : 0;
}

// Returns whether the work is crowded. A transfer's digest is of its own bytes alone, so it never is.
static bool meet_other_streams(struct digest_log *log, struct array *array, struct use use)
{
    const struct order *order = &log->work.order;
    bool is_crowded = false;
    LIST_EACH(other, array->uses) {
        if (other->stream == use.stream || order->after[other->clock] >= other->tick ||
            !(other->changes || use.changes))
            continue;
        if (!other->is_marked)
            recording_mark_crowded(&log->writer, other->position);
        is_crowded = other->is_marked = true;
    }
    if (array->uses.count == USES_KEPT)
        memmove(array->uses.items, array->uses.items + USES_KEPT / 2, (array->uses.count /= 2) * sizeof use);
    is_crowded &= !use.is_marked;
    use.is_marked |= is_crowded;
    LIST_ADD(array->uses, use);
    return is_crowded;
}

static struct digest digest_of(struct arena *arena, const struct wire_output *output)
{
    const uint64_t *words = output->words;
    struct digest digest = {output->size,
                            words[output->is_walked ? WORD_WALKED : WORD_DIGEST],
                            words[WORD_ADDRESSES],
                            output->layout,
                            words[WORD_BEFORE],
                            .place = output->place,
                            .has_before = output->has_before,
                            .is_unsure = output->is_unsure};
    memcpy(digest.type, output->type, sizeof digest.type);
    if (!output->has_sketch)
        return digest;
    struct sketch sketch = {words[WORD_BAG], words[WORD_SPECIALS], number_value(TYPE_F64, words[WORD_SQUARES]), {0}};
    for (unsigned i = 0; i < SKETCH_BUCKETS; i++)
        sketch.buckets[i] = number_value(TYPE_F64, words[WORD_BUCKETS + i]);
    digest.sketch = arena_copy(arena, &sketch, sizeof sketch);
    return digest;
}

static void write_work(struct digest_log *log)
{
    const struct wire_work *work = &log->work;
    struct arena arena = {0};
    struct digest *digests = arena_allocate(&arena, work->output_count, sizeof *digests);
    bool is_crowded = false;
    for (uint32_t i = 0; i < work->output_count; i++) {
        const struct wire_output *output = &log->outputs.items[i];
        digests[i] = digest_of(&arena, output);
        digests[i].garbage = garbage_under(log, output, &digests[i], work->deed);
        digests[i].address = log->wanted && *log->wanted ? output->address : 0;
        struct use use = {work->order.tick,
                          log->writer.works,
                          work->stream,
                          work->order.stream % ORDER_STREAMS,
                          work->deed != DEED_DOWNLOAD && is_changed(&digests[i]),
                          work->deed != DEED_LAUNCH};
        if (output->allocation)
            is_crowded |= meet_other_streams(log, array_at(log, output->allocation), use);
    }
    struct work_record record = {work->launches,     digests,         work->launch_count,
                                 work->output_count, work->thread,    work->number,
                                 work->step,         work->arguments, .is_partial = work->is_partial};
    uint64_t position = recording_add_work(&log->writer, &record);
    if (is_crowded)
        recording_mark_crowded(&log->writer, position);
    arena_release(&arena);
}

void digest_log_take(struct digest_log *log, enum message_type type, const void *body)
{
    if (!log)
        return;
    if (type == MESSAGE_FRESH) {
        struct array *array = array_at(log, *(const uint64_t *)body);
        array->is_fresh = true;
        array->garbage = array->uses.count = 0;
        return;
    }
    if (type == MESSAGE_WORK) {
        log->work = *(const struct wire_work *)body;
        log->outputs.count = 0;
    } else {
        LIST_ADD(log->outputs, *(const struct wire_output *)body);
    }
    if (log->outputs.count == log->work.output_count)
        write_work(log);
}

void digest_log_unload(struct digest_log *log, uint64_t module_id)
{
    if (log)
        kernels_unload(log->kernels, module_id);
}

void digest_log_close(struct digest_log *log)
{
    if (!log)
        return;
    struct publisher *publisher = log->publisher;
    if (log->shared->board.works_begun != log->writer.works)
        publisher_add_gap(publisher, "the program ended before its last digests had come");
    LIST_EACH(gap, publisher->base.gaps)
        recording_add_gap(&log->writer, *gap);
    for (size_t i = 0; i < log->sites.count; i++) {
        struct launch like = {.kernel = log->sites.items[i].kernel, .obstacle = problem_texts[PROBLEM_DIGESTS]};
        if (like.kernel && log->writer.turns.items[i])
            session_skip(publisher->session, &like, log->writer.turns.items[i]);
    }
    recording_finish(&log->writer);
    bool has_failed = ferror(log->writer.file);
    if (fclose(log->writer.file) != 0 || has_failed)
        publisher_add_gap(publisher,
                          arena_format(&log->arena, "cannot write the digests to %s: %s", log->path, strerror(errno)));
    else if (!log->wanted)
        publisher_add_gap(
            publisher,
            arena_format(&log->arena, "nothing was checked, since the run only recorded digests, in %s", log->path));
    kernels_free(log->kernels);
    TABLE_EACH(array, log->arrays)
        free(((struct array *)array->value)->uses.items);
    table_release(&log->arrays);
    table_release(&log->numbers);
    table_release(&log->devices);
    free(log->sites.items);
    free(log->outputs.items);
    arena_release(&log->arena);
    free(log);
}
