// Reads report.json back. A field that is missing or of another type reads as empty, except those that say what a
// finding is.
#include "blame/growth.h"
#include "blame/tensors.h"
#include "check/kinds.h"
#include "report/compared.h"
#include "report/digits.h"
#include "report/outcome.h"

#include <float.h>
#include <stdlib.h>

#define EACH_ITEM(item, array) \
    for (size_t item##_index = 0; (item = json_array_get(array, item##_index)); item##_index++)

static const char *words_in(struct arena *arena, const json_t *object, const char *key)
{
    const char *words = text_in(arena, object, key);
    return words ? words : "";
}

static uint64_t hexadecimal_in(const json_t *object, const char *key)
{
    const char *digits = json_string_value(json_object_get(object, key));
    return digits ? strtoull(digits, NULL, 16) : 0;
}

// `count` when it is none of the names.
static size_t choice_in(const json_t *object, const char *key, const char *const *names, size_t count)
{
    const char *name = json_string_value(json_object_get(object, key));
    size_t index = 0;
    while (index < count && !(name && strcmp(name, names[index]) == 0))
        index++;
    return index;
}

static struct value value(const json_t *object)
{
    enum type type = type_in(object);
    return (struct value){type, type ? type_truncate(type, hexadecimal_in(object, "bits")) : 0};
}

static struct source_line source(struct arena *arena, const json_t *object)
{
    return (struct source_line){text_in(arena, object, "file"), (uint32_t)count_in(object, "line"),
                                (uint32_t)count_in(object, "column")};
}

static struct names names(struct arena *arena, const json_t *object)
{
    return (struct names){text_in(arena, object, "operator"),
                          text_in(arena, object, "module"),
                          source(arena, json_object_get(object, "written_at")),
                          source(arena, json_object_get(object, "package_source")),
                          json_is_integer(json_object_get(object, "step")),
                          .step = count_in(object, "step")};
}

static const struct tensor_view *tensor(struct arena *arena, const json_t *object)
{
    size_t rank = json_array_size(json_object_get(object, "shape"));
    if (!json_is_object(object) || rank > TENSOR_RANK_MAX)
        return NULL;
    struct tensor_view *view = arena_allocate(arena, 1, sizeof *view + rank * sizeof *view->axes);
    *view = (struct tensor_view){words_in(arena, object, "dtype"), (unsigned)rank, .count = count_in(object, "count")};
    for (size_t i = 0; i < rank; i++) {
        const json_t *axis = json_array_get(json_object_get(object, "axes"), i);
        view->axes[i] = (struct axis){count_of(json_array_get(json_object_get(object, "shape"), i)),
                                      count_of(json_array_get(json_object_get(object, "index"), i)),
                                      count_in(axis, "lowest"), .highest = count_in(axis, "highest")};
        for (size_t bin = 0; bin < GRID_BINS; bin++)
            view->axes[i].bins[bin] = count_of(json_array_get(json_object_get(axis, "bins"), bin));
    }
    return view;
}

static const struct growth *growth(struct arena *arena, const json_t *array)
{
    struct growth growth = {(unsigned)MIN(json_array_size(array), PEAK_CELLS), {{0}}};
    for (size_t i = 0; i < growth.count; i++) {
        double largest = json_number_value(json_object_get(json_array_get(array, i), "largest"));
        growth.peaks[i] =
            (struct peak){count_in(json_array_get(array, i), "step"), (float)MIN(MAX(largest, 0), FLT_MAX)};
    }
    return growth.count ? arena_copy(arena, &growth, sizeof growth) : NULL;
}

static struct place place(struct arena *arena, const json_t *object, const json_t *line)
{
    return (struct place){text_in(arena, object, "symbol"), source(arena, line),
                          json_is_true(json_object_get(object, "in_library")), text_in(arena, object, "instruction"),
                          names(arena, object)};
}

static struct host_call host_call(struct arena *arena, const json_t *object)
{
    return (struct host_call){text_in(arena, object, "call"), source(arena, object), text_in(arena, object, "function"),
                              .range = text_in(arena, object, "range")};
}

static struct device device(struct arena *arena, const json_t *object)
{
    return (struct device){words_in(arena, object, "name"), words_in(arena, object, "uuid"),
                           words_in(arena, object, "driver"), (unsigned)count_in(object, "ordinal"),
                           (unsigned)count_in(object, "architecture")};
}

static const struct device *device_in(struct arena *arena, const json_t *object)
{
    const json_t *fields = json_object_get(object, "device");
    struct device found = device(arena, fields);
    return json_is_object(fields) ? arena_copy(arena, &found, sizeof found) : NULL;
}

static const struct picture *picture(struct arena *arena, const json_t *object)
{
    if (!json_is_object(object))
        return NULL;
    struct picture *picture = arena_allocate(arena, 1, sizeof *picture);
    picture->of_operands = json_is_true(json_object_get(object, "of_operands"));
    picture->of_threads = json_is_true(json_object_get(object, "of_threads"));
    picture->lowest_exponent = (int)json_integer_value(json_object_get(object, "lowest_exponent"));
    picture->exponents_in_a_bin = (int)count_in(object, "exponents_in_a_bin");
    picture->places = count_in(object, "places");
    for (size_t i = 0; i < NUMBER_CLASSES; i++)
        picture->classes[i] = count_in(json_object_get(object, "classes"), class_names[i]);
    for (size_t i = 0; i < EXPONENT_BINS; i++)
        picture->exponents[i] = count_of(json_array_get(json_object_get(object, "exponents"), i));
    for (size_t i = 0; i < GRID_BINS; i++)
        picture->moved[i] = count_of(json_array_get(json_object_get(object, "moved"), i));
    return picture;
}

// Gives a list room in the arena for an array's items.
#define MAKE_ROOM(list, arena, array) \
    ((list).items = arena_allocate(arena, json_array_size(array), sizeof *(list).items))

static void explanation(struct arena *arena, const json_t *object, struct finding *finding)
{
    const json_t *gpu = json_object_get(object, "gpu"), *reference = json_object_get(object, "reference");
    const json_t *details = json_object_get(object, "details"), *path = json_object_get(object, "path"), *item;
    finding->gpu = value(gpu);
    finding->reference = value(reference);
    finding->gpu_remark = text_in(arena, gpu, "remark");
    finding->reference_remark = text_in(arena, reference, "remark");
    finding->picture = picture(arena, json_object_get(object, "picture"));
    finding->tensor = tensor(arena, json_object_get(object, "tensor"));
    finding->growth = growth(arena, json_object_get(object, "growth"));
    finding->difference = difference_in(arena, object);
    finding->thread_known = json_is_array(json_object_get(object, "thread"));
    for (size_t i = 0; i < 3; i++) {
        finding->operands[i] = value(json_array_get(json_object_get(object, "operands"), i));
        finding->block[i] = (uint32_t)count_of(json_array_get(json_object_get(object, "block"), i));
        finding->thread[i] = (uint32_t)count_of(json_array_get(json_object_get(object, "thread"), i));
    }
    MAKE_ROOM(finding->details, arena, details);
    EACH_ITEM(item, details)
        finding->details.items[finding->details.count++] =
            (struct detail){words_in(arena, item, "label"), words_in(arena, item, "text")};
    MAKE_ROOM(finding->path, arena, path);
    EACH_ITEM(item, path)
        finding->path.items[finding->path.count++] = (struct step){
            text_in(arena, item, "text"), place(arena, item, item), .value = value(json_object_get(item, "value"))};
    MAKE_ROOM(finding->links, arena, json_object_get(object, "chain"));
    EACH_ITEM(item, json_object_get(object, "chain")) {
        size_t kind = kind_index(words_in(arena, item, "kind"));
        if (kind < KIND_COUNT)
            finding->links.items[finding->links.count++] = (struct link){
                kinds[kind], place(arena, item, item), source(arena, json_object_get(item, "launched_by")),
                hexadecimal_in(item, "id"), hexadecimal_in(item, "nameless_id")};
    }
}

static const char *add_entry(struct report *report, const json_t *object)
{
    struct arena *arena = &report->arena;
    size_t kind = kind_index(words_in(arena, object, "kind"));
    size_t severity = choice_in(object, "severity", severity_names, COUNT_OF(severity_names));
    if (kind == KIND_COUNT || severity == COUNT_OF(severity_names) || !hexadecimal_in(object, "id"))
        return arena_format(arena, "finding %zu lacks a known kind, a severity or an id", report->entries.count + 1);
    struct finding *finding = arena_allocate(arena, 1, sizeof *finding);
    *finding = (struct finding){
        .number = (unsigned)count_in(object, "number"),
        .kind = kinds[kind],
        .severity = (enum severity)severity,
        .fault = (enum fault)(choice_in(object, "fault", fault_names, COUNT_OF(fault_names)) % COUNT_OF(fault_names)),
        .message = words_in(arena, object, "message"),
        .fix = text_in(arena, object, "fix"),
        .place = place(arena, object, json_object_get(object, "device_source")),
        .count = count_in(object, "count"),
        .launch_count = count_in(object, "launches"),
        .address = hexadecimal_in(object, "address"),
        .launch_ordinal = count_in(object, "launch"),
        .device = device_in(arena, object),
        .launched_by = host_call(arena, json_object_get(object, "launched_by")),
        .read_by = host_call(arena, json_object_get(object, "read_by")),
        .arrived = json_is_true(json_object_get(object, "arrived")),
        .sent = {text_in(arena, json_object_get(object, "sent"), "symbol"),
                 count_in(json_object_get(object, "sent"), "launch")}};
    explanation(arena, object, finding);
    struct entry entry = {finding, text_in(arena, object, "capture"), .id = hexadecimal_in(object, "id"),
                          hexadecimal_in(object, "nameless_id")};
    const char *file = lead_line(finding).file;
    const json_t *item;
    EACH_ITEM(item, json_object_get(object, "source"))
        if (file)
            sources_put(&report->sources, file, (uint32_t)count_in(item, "line"), words_in(arena, item, "text"));
    EACH_ITEM(item, json_object_get(object, "seen"))
        if (count_in(item, "process") < report->processes.count)
            LIST_ADD(entry.sightings,
                     (struct sighting){count_in(item, "process"), device_in(arena, item), count_in(item, "count")});
    LIST_ADD(report->entries, entry);
    return NULL;
}

// An older report has none.
static struct gpu_time gpu_time(const json_t *kernel)
{
    const json_t *time = json_object_get(kernel, "gpu_time");
    uint64_t all = count_in(time, "nanoseconds");
    return (struct gpu_time){all, MIN(count_in(time, "watched_nanoseconds"), all),
                             MIN(count_in(time, "replayable_nanoseconds"), all),
                             time ? count_in(time, "untimed_launches") : count_in(kernel, "launches")};
}

static void add_kernel(struct report *report, const json_t *object)
{
    struct arena *arena = &report->arena;
    struct kernel_coverage *kernel = arena_allocate(arena, 1, sizeof *kernel);
    const json_t *reasons = json_object_get(object, "reasons"), *limits = json_object_get(object, "limits"), *item;
    *kernel = (struct kernel_coverage){.kernel = words_in(arena, object, "symbol"),
                                       .launches = count_in(object, "launches"),
                                       .scouted = count_in(object, "scouted"),
                                       .scanned = count_in(object, "scanned"),
                                       .sampled = count_in(object, "sampled"),
                                       .blocks = count_in(object, "blocks"),
                                       .blocks_replayed = count_in(object, "blocks_replayed"),
                                       .words_compared = count_in(object, "words_compared"),
                                       .words_uncompared = count_in(object, "words_uncompared"),
                                       .time = gpu_time(object),
                                       .digits = digits_from_json(arena, json_object_get(object, "digits"))};
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        kernel->verdicts[i] = count_in(object, verdict_names[i]);
    MAKE_ROOM(kernel->reasons, arena, reasons);
    EACH_ITEM(item, reasons)
        kernel->reasons.items[kernel->reasons.count++] =
            (struct reason){words_in(arena, item, "text"), count_in(item, "launches")};
    MAKE_ROOM(kernel->limits, arena, limits);
    EACH_ITEM(item, limits)
        kernel->limits.items[kernel->limits.count++] =
            (struct reason){words_in(arena, item, "text"), count_in(item, "launches")};
    LIST_ADD(report->kernels, kernel);
}

static void add_process(struct report *report, const json_t *object)
{
    const json_t *listed = json_object_get(object, "devices"), *rank = json_object_get(object, "rank"), *item;
    struct device *devices = arena_allocate(&report->arena, json_array_size(listed), sizeof *devices);
    size_t count = 0;
    EACH_ITEM(item, listed)
        devices[count++] = device(&report->arena, item);
    struct rank place = {json_is_integer(rank) ? (int64_t)count_of(rank) : NO_RANK, (int64_t)count_in(object, "ranks"),
                         (int64_t)count_in(object, "ranks_on_host"), text_in(&report->arena, object, "launch")};
    LIST_ADD(report->processes, (struct process){text_in(&report->arena, object, "host"), place, devices, count,
                                                 (pid_t)count_in(object, "pid"), hexadecimal_in(object, "id"),
                                                 hexadecimal_in(object, "job"), count_in(object, "started"),
                                                 count_in(object, "ended"), count_in(object, "generation")});
}

// In one process's report, a kernel's launches are those that a finding's is counted among.
static void count_kernel_launches(struct report *report)
{
    struct table kernels = {0};
    LIST_EACH(kernel, report->kernels)
        *table_at(&kernels, hash_text((*kernel)->kernel)) = (void *)*kernel;
    LIST_EACH(entry, report->entries) {
        struct finding *finding = (struct finding *)entry->finding;
        const struct kernel_coverage *kernel =
            finding->place.kernel ? table_get(&kernels, hash_text(finding->place.kernel)) : NULL;
        finding->kernel_launches = kernel ? kernel->launches : 0;
    }
    table_release(&kernels);
}

static const char *read_root(struct report *report, const json_t *root)
{
    const json_t *findings = json_object_get(root, "findings"), *item;
    if (!count_in(root, "format") || !json_is_array(findings))
        return "it is not a report of fpwatch";
    if (count_in(root, "format") != JSON_FORMAT)
        return arena_format(&report->arena, "it has format %llu, and this fpwatch reads format %d",
                            (unsigned long long)count_in(root, "format"), JSON_FORMAT);
    const char *problem = NULL;
    report->program = words_in(&report->arena, root, "program");
    report->compared = compared_in(&report->arena, json_object_get(root, "comparison"));
    report->suppressed = count_in(root, "suppressed");
    EACH_ITEM(item, json_object_get(root, "processes"))
        add_process(report, item);
    EACH_ITEM(item, json_object_get(root, "kernels"))
        add_kernel(report, item);
    EACH_ITEM(item, findings)
        problem = problem ? problem : add_entry(report, item);
    EACH_ITEM(item, json_object_get(root, "gaps"))
        if (choice_in(item, "cause", gap_cause_names, COUNT_OF(gap_cause_names)) == GAP_PROCESS)
            report_add_gap(report, words_in(&report->arena, item, "text"));
    if (report->processes.count == 1)
        count_kernel_launches(report);
    return problem;
}

const char *report_read_json(struct report *report, const char *text, size_t size)
{
    json_error_t error;
    size_t skipped = byte_order_mark_size(text, size);
    json_t *root = json_loadb(text + skipped, size - skipped, 0, &error);
    const char *problem = root ? read_root(report, root)
                               : arena_format(&report->arena, "it is not JSON: line %d: %s", error.line, error.text);
    json_decref(root);
    return problem;
}
