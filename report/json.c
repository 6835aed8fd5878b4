// report.json. man/libfpwatch.7 describes its fields; scripts depend on them.
#include "report/json.h"
#include "blame/growth.h"
#include "blame/tensors.h"
#include "report/compared.h"
#include "report/digits.h"
#include "report/outcome.h"

#include <inttypes.h>

enum { SHARE_DIGITS = 6 };

static json_t *value(struct arena *arena, struct value value, const char *remark)
{
    char decimal[VALUE_TEXT_SIZE];
    if (!value.type)
        return remark ? json_pack("{so}", "remark", text(arena, remark)) : json_null();
    return json_pack("{ss ss ss so}", "type", type_facts[value.type].ptx_name, "value", value_text(value, decimal),
                     "bits", bits_words(arena, value), "remark", text(arena, remark));
}

// These add their fields to the object, and return it.
static json_t *with_source(struct arena *arena, json_t *object, struct source_line source)
{
    json_object_set_new(object, "file", text(arena, source.file));
    json_object_set_new(object, "line", number(source.line));
    json_object_set_new(object, "column", number(source.column));
    return object;
}

json_t *json_with_names(struct arena *arena, json_t *object, const struct names *names)
{
    if (names_are_known(names)) {
        json_object_set_new(object, "operator", text(arena, names->op));
        json_object_set_new(object, "module", text(arena, names->module));
        json_object_set_new(object, "step", names->has_step ? number(names->step) : json_null());
    }
    if (names->origin.file)
        json_object_set_new(object, "written_at", with_source(arena, json_object(), names->origin));
    if (names->package.file)
        json_object_set_new(object, "package_source", with_source(arena, json_object(), names->package));
    return object;
}

static json_t *with_place(struct arena *arena, json_t *object, const struct place *place, struct source_line source)
{
    json_object_set_new(object, "kernel", text(arena, demangled(arena, place->kernel)));
    json_object_set_new(object, "symbol", text(arena, place->kernel));
    json_object_set_new(object, "instruction", text(arena, place->instruction));
    json_object_set_new(object, "in_library", json_boolean(place->in_library));
    return with_source(arena, json_with_names(arena, object, &place->names), source);
}

static json_t *with_verdicts(json_t *object, const uint64_t verdicts[VERDICT_COUNT])
{
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        json_object_set_new(object, verdict_names[i], number(verdicts[i]));
    return object;
}

static json_t *host_call(struct arena *arena, const struct host_call *call)
{
    if (!call->name)
        return json_null();
    return with_source(arena,
                       json_pack("{so so so}", "call", text(arena, call->name), "range", text(arena, call->range),
                                 "function", text(arena, demangled(arena, call->function))),
                       call->source);
}

static json_t *device(struct arena *arena, const struct device *device)
{
    if (!device)
        return json_null();
    return json_pack("{so so so so so}", "name", text(arena, device->name), "uuid", text(arena, device->uuid), "driver",
                     text(arena, device->driver_version), "ordinal", number(device->ordinal), "architecture",
                     number(device->architecture));
}

static json_t *position(const struct finding *finding, const uint32_t index[3])
{
    return finding->thread_known ? json_pack("[ooo]", number(index[0]), number(index[1]), number(index[2]))
                                 : json_null();
}

static void add_explanation(struct arena *arena, json_t *object, const struct finding *finding)
{
    json_t *operands = json_array(), *details = json_array(), *path = json_array();
    for (size_t i = 0; i < COUNT_OF(finding->operands) && finding->operands[i].type; i++)
        json_array_append_new(operands, value(arena, finding->operands[i], NULL));
    LIST_EACH(detail, finding->details)
        json_array_append_new(
            details, json_pack("{so so}", "label", text(arena, detail->label), "text", text(arena, detail->text)));
    LIST_EACH(step, finding->path) {
        json_t *fields =
            json_pack("{so so}", "text", text(arena, step->text), "value", value(arena, step->value, NULL));
        json_array_append_new(path, with_place(arena, fields, &step->place, step->place.source));
    }
    json_object_set_new(object, "gpu", value(arena, finding->gpu, finding->gpu_remark));
    json_object_set_new(object, "reference", value(arena, finding->reference, finding->reference_remark));
    json_object_set_new(object, "operands", operands);
    json_object_set_new(object, "details", details);
    json_object_set_new(object, "path", path);
}

static json_t *numbers(const uint64_t *items, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, number(items[i]));
    return array;
}

json_t *json_of_tensor(struct arena *arena, const struct tensor_view *tensor, bool with_axes)
{
    json_t *shape = json_array(), *index = json_array(), *axes = with_axes ? json_array() : NULL;
    for (const struct axis *axis = tensor->axes; axis < tensor->axes + tensor->rank; axis++) {
        json_array_append_new(shape, number(axis->size));
        json_array_append_new(index, number(axis->first));
        if (axes)
            json_array_append_new(axes, json_pack("{so so so}", "lowest", number(axis->lowest), "highest",
                                                  number(axis->highest), "bins",
                                                  numbers(axis->bins, MIN(axis->size, GRID_BINS))));
    }
    return json_pack("{so so so so so*}", "dtype", text(arena, tensor->dtype), "shape", shape, "index", index, "count",
                     number(tensor->count), "axes", axes);
}

static json_t *growth(const struct growth *growth)
{
    json_t *array = json_array();
    for (const struct peak *peak = growth->peaks; peak < growth->peaks + growth->count; peak++)
        json_array_append_new(array,
                              json_pack("{so sf}", "step", number(peak->step), "largest", (double)peak->magnitude));
    return array;
}

static json_t *picture(const struct picture *picture)
{
    if (!picture)
        return json_null();
    json_t *classes = json_object();
    size_t bins = EXPONENT_BINS;
    for (size_t i = 0; i < NUMBER_CLASSES; i++)
        json_object_set_new(classes, class_names[i], number(picture->classes[i]));
    while (bins && !picture->exponents[bins - 1])
        bins--;
    return json_pack("{sb so si si so sb so so}", "of_operands", picture->of_operands, "classes", classes,
                     "lowest_exponent", picture->lowest_exponent, "exponents_in_a_bin", picture->exponents_in_a_bin,
                     "exponents", numbers(picture->exponents, bins), "of_threads", picture->of_threads, "places",
                     number(picture->places), "moved", numbers(picture->moved, MIN(picture->places, GRID_BINS)));
}

static json_t *excerpt(struct arena *arena, struct sources *sources, struct source_line guilty)
{
    json_t *lines = json_array();
    EACH_LINE_AROUND(line, guilty.line) {
        const char *quoted = sources_line(sources, guilty.file, (uint32_t)line);
        if (quoted)
            json_array_append_new(lines, json_pack("{so so}", "line", number(line), "text", text(arena, quoted)));
    }
    return lines;
}

static json_t *sightings(struct arena *arena, const struct entry *entry)
{
    json_t *array = json_array();
    LIST_EACH(each, entry->sightings)
        json_array_append_new(array, json_pack("{so so so}", "process", number(each->process), "device",
                                               device(arena, each->device), "count", number(each->count)));
    return array;
}

static void add_nameless_id(struct arena *arena, json_t *object, uint64_t id)
{
    if (id)
        json_object_set_new(object, "nameless_id", json_string(id_words(arena, id)));
}

static json_t *chain(struct arena *arena, struct sources *sources, const struct finding *finding)
{
    json_t *array = json_array();
    LIST_EACH(link, finding->links) {
        json_t *fields =
            json_pack("{ss ss so}", "kind", link->kind->name, "id", id_words(arena, link_id(sources, link)),
                      "launched_by", with_source(arena, json_object(), link->launched_at));
        add_nameless_id(arena, fields, link_nameless_id(sources, link));
        json_array_append_new(array, with_place(arena, fields, &link->place, link->place.source));
    }
    return array;
}

static json_t *entry(struct arena *arena, struct sources *sources, const struct entry *entry)
{
    const struct finding *finding = entry->finding;
    json_t *object = json_pack("{so ss ss ss so}", "number", number(finding->number), "id", id_words(arena, entry->id),
                               "kind", finding->kind->name, "severity", severity_names[finding->severity], "message",
                               text(arena, finding->message));
    with_place(arena, object, &finding->place, lead_line(finding));
    json_object_set_new(object, "device_source", with_source(arena, json_object(), finding->place.source));
    json_object_set_new(object, "count", number(finding->count));
    json_object_set_new(object, "launches", number(finding->launch_count));
    json_object_set_new(object, "fault", json_string(fault_names[finding->fault]));
    json_object_set_new(object, "fix", text(arena, finding->fix));
    add_explanation(arena, object, finding);
    json_object_set_new(object, "chain", chain(arena, sources, finding));
    json_object_set_new(object, "address",
                        text(arena, finding->address ? arena_format(arena, "0x%" PRIx64, finding->address) : NULL));
    json_object_set_new(object, "block", position(finding, finding->block));
    json_object_set_new(object, "thread", position(finding, finding->thread));
    json_object_set_new(object, "launch", number(finding->launch_ordinal));
    json_object_set_new(object, "device", device(arena, finding->device));
    json_object_set_new(object, "launched_by", host_call(arena, &finding->launched_by));
    json_object_set_new(object, "read_by", host_call(arena, &finding->read_by));
    json_object_set_new(object, "capture", text(arena, entry->capture));
    json_object_set_new(object, "source", excerpt(arena, sources, lead_line(finding)));
    json_object_set_new(object, "picture", picture(finding->picture));
    add_nameless_id(arena, object, entry->nameless_id);
    if (finding->tensor)
        json_object_set_new(object, "tensor", json_of_tensor(arena, finding->tensor, true));
    if (finding->growth)
        json_object_set_new(object, "growth", growth(finding->growth));
    if (finding->difference)
        json_add_difference(object, finding->difference);
    if (finding->arrived)
        json_object_set_new(object, "arrived", json_true());
    if (finding->sent.kernel)
        json_object_set_new(
            object, "sent",
            json_pack("{so so}", "symbol", text(arena, finding->sent.kernel), "launch", number(finding->sent.ordinal)));
    if (entry->sightings.count)
        json_object_set_new(object, "seen", sightings(arena, entry));
    return object;
}

static json_t *process(struct arena *arena, const struct process *process)
{
    json_t *devices = json_array();
    for (size_t i = 0; i < process->device_count; i++)
        json_array_append_new(devices, device(arena, &process->devices[i]));
    struct rank rank = process->rank;
    return json_pack("{so so so so so so so ss ss so so so}", "host", text(arena, process->host), "rank",
                     rank.number == NO_RANK ? json_null() : json_integer(rank.number), "devices", devices, "ranks",
                     json_integer(rank.size), "ranks_on_host", json_integer(rank.size_on_host), "launch",
                     text(arena, rank.launch), "pid", json_integer(process->pid), "id", id_words(arena, process->id),
                     "job", id_words(arena, process->job), "started", number(process->started), "ended",
                     number(process->ended), "generation", number(process->generation));
}

static json_t *gaps(struct arena *arena, const struct judgement *judgement)
{
    json_t *array = json_array();
    LIST_EACH(gap, judgement->gaps)
        json_array_append_new(
            array, json_pack("{ss so}", "cause", gap_cause_names[gap->cause], "text", text(arena, gap->text)));
    return array;
}

static json_t *reasons(struct arena *arena, const struct reason *reasons, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(
            array, json_pack("{so so}", "text", text(arena, reasons[i].text), "launches", number(reasons[i].launches)));
    return array;
}

static json_t *share(uint64_t part, uint64_t whole)
{
    return whole ? json_real((double)part / (double)whole) : json_null();
}

static json_t *gpu_time(struct gpu_time time)
{
    return json_pack("{so so so so so so}", "nanoseconds", number(time.all), "watched_nanoseconds",
                     number(time.watched), "replayable_nanoseconds", number(time.replayable), "untimed_launches",
                     number(time.untimed), "watched", share(time.watched, time.all), "replayable",
                     share(time.replayable, time.all));
}

static json_t *kernel(struct arena *arena, const struct kernel_coverage *kernel)
{
    json_t *object = json_pack("{so so so so}", "kernel", text(arena, demangled(arena, kernel->kernel)), "symbol",
                               text(arena, kernel->kernel), "launches", number(kernel->launches), "scouted",
                               number(kernel->scouted));
    with_verdicts(object, kernel->verdicts);
    json_object_set_new(object, "scanned", number(kernel->scanned));
    json_object_set_new(object, "sampled", number(kernel->sampled));
    json_object_set_new(object, "blocks", number(kernel->blocks));
    json_object_set_new(object, "blocks_replayed", number(kernel->blocks_replayed));
    json_object_set_new(object, "words_compared", number(kernel->words_compared));
    json_object_set_new(object, "words_uncompared", number(kernel->words_uncompared));
    json_object_set_new(object, "gpu_time", gpu_time(kernel->time));
    json_object_set_new(object, "reasons", reasons(arena, kernel->reasons.items, kernel->reasons.count));
    json_object_set_new(object, "limits", reasons(arena, kernel->limits.items, kernel->limits.count));
    if (kernel->digits)
        json_object_set_new(object, "digits", json_of_digits(arena, kernel->digits));
    return object;
}

void report_write_json(struct report *report, FILE *out)
{
    struct arena arena = {0};
    struct totals totals = report_totals(report);
    json_t *findings = json_array(), *kernels = json_array(), *processes = json_array();
    LIST_EACH(each, report->processes)
        json_array_append_new(processes, process(&arena, each));
    LIST_EACH(each, report->entries)
        json_array_append_new(findings, entry(&arena, &report->sources, each));
    LIST_EACH(each, report->kernels)
        json_array_append_new(kernels, kernel(&arena, *each));
    json_t *coverage =
        json_pack("{so so so so}", "launches", number(totals.launches), "scouted", number(totals.scouted), "replayed",
                  number(totals.replayed), "sampled", number(totals.sampled));
    json_object_set_new(coverage, "scanned", number(totals.scanned));
    json_object_set_new(coverage, "gpu_time", gpu_time(totals.time));
    struct judgement judgement = report_judge(&arena, report);
    json_t *root =
        json_pack("{si so ss so so so so so so}", "format", JSON_FORMAT, "program", text(&arena, report->program),
                  "outcome", outcome_names[judgement.outcome], "gaps", gaps(&arena, &judgement), "findings", findings,
                  "coverage", with_verdicts(coverage, totals.verdicts), "kernels", kernels, "suppressed",
                  number(report->suppressed), "processes", processes);
    if (report->compared)
        json_object_set_new(root, "comparison", json_of_compared(&arena, report->compared));
    json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(SHARE_DIGITS));
    fputc('\n', out);
    json_decref(root);
    arena_release(&arena);
}
