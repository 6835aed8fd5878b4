#include "report/words.h"
#include "ieee/number.h"
#include "report/model_words.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *id_words(struct arena *arena, uint64_t id)
{
    return arena_format(arena, "%016" PRIx64, id);
}

const char *nearby_path(const char *path)
{
    char here[PATH_MAX];
    size_t length = getcwd(here, sizeof here) ? strlen(here) : 0;
    return length && strncmp(path, here, length) == 0 && path[length] == '/' ? path + length + 1 : path;
}

const char *line_words(struct arena *arena, struct source_line source)
{
    return arena_format(arena, "%s:%u", nearby_path(source.file), source.line);
}

const char *bits_words(struct arena *arena, struct value value)
{
    return arena_format(arena, "0x%0*" PRIx64, (int)type_size(value.type) * 2, type_truncate(value.type, value.bits));
}

static const char *fault_words(enum fault fault)
{
    static const char *const words[] = {[FAULT_PROGRAM] = "the program",
                                        [FAULT_LIBRARY] = "a library",
                                        [FAULT_BUILD_FLAG] = "a build flag",
                                        [FAULT_UNDEFINED_BEHAVIOUR] = "undefined behaviour",
                                        [FAULT_TOOLCHAIN] = "the toolchain or the GPU"};
    return words[fault];
}

static const char *host_words(struct arena *arena, const struct host_call *call)
{
    if (call->source.file)
        return arena_format(arena, " at %s", line_words(arena, call->source));
    return call->function ? arena_format(arena, " from %s", short_name(arena, call->function)) : "";
}

static const char *launch_words(struct arena *arena, const struct finding *finding)
{
    const char *host = host_words(arena, &finding->launched_by);
    if (!finding->launch_ordinal)
        return arena_format(arena, "%s%s", short_name(arena, finding->place.kernel), host);
    // A capture holds only some of a run's launches, so it cannot count them.
    bool total_known = finding->kernel_launches >= finding->launch_ordinal;
    return arena_format(
        arena, "%s, launch %" PRIu64 "%s%s%s%s%s", short_name(arena, finding->place.kernel), finding->launch_ordinal,
        total_known ? arena_format(arena, " of %" PRIu64, finding->kernel_launches) : "", finding->device ? ", " : "",
        finding->device ? finding->device->name : "", *host ? ", launched" : "", host);
}

static const char *operand_words(struct arena *arena, const struct finding *finding)
{
    const char *words = NULL;
    char text[VALUE_TEXT_SIZE];
    for (size_t i = 0; i < COUNT_OF(finding->operands) && finding->operands[i].type; i++)
        words = arena_format(arena, "%s%s%s (%s)", words ? words : "", words ? ", " : "",
                             value_text(finding->operands[i], text), bits_words(arena, finding->operands[i]));
    return words;
}

static const char *extent_words(struct arena *arena, const struct finding *finding)
{
    const uint32_t *block = finding->block, *thread = finding->thread;
    const char *words = arena_format(arena, "%s in %s", counted(arena, finding->count, "output", "outputs"),
                                     counted(arena, finding->launch_count, "launch", "launches"));
    if (finding->thread_known)
        words = arena_format(arena, "%s, first by thread (%u,%u,%u) of block (%u,%u,%u)", words, thread[0], thread[1],
                             thread[2], block[0], block[1], block[2]);
    return finding->address ? arena_format(arena, "%s, at 0x%" PRIx64, words, finding->address) : words;
}

static void add_row(struct account *account, const char *label, const char *text)
{
    if (text)
        LIST_ADD(account->rows, (struct detail){label, text});
}

struct source_line lead_line(const struct finding *finding)
{
    return users_line(&finding->place, finding->launched_by.source);
}

static const char *where_words(struct arena *arena, const struct finding *finding)
{
    struct source_line lead = lead_line(finding);
    if (!lead.file)
        return short_name(arena, finding->place.kernel);
    return lead.column ? arena_format(arena, "%s:%u", line_words(arena, lead), lead.column) : line_words(arena, lead);
}

const char *headline_words(struct arena *arena, const struct finding *finding)
{
    return arena_format(arena, "%s: %s: %s [%s]", where_words(arena, finding), severity_names[finding->severity],
                        message_words(arena, finding), finding->kind->name);
}

struct account account_of(struct arena *arena, const struct report *report, const struct entry *entry)
{
    const struct finding *finding = entry->finding;
    const struct place *place = &finding->place;
    struct account account = {.lead = lead_line(finding), .where = where_words(arena, finding)};
    add_row(&account, "seen", sighting_words(arena, report, entry));
    LIST_EACH(detail, finding->details)
        add_row(&account, detail->label, detail->text);
    add_row(&account, "given", operand_words(arena, finding));
    add_row(&account, "tensor", tensor_words(arena, finding->tensor));
    add_row(&account, "before", growth_words(arena, finding->growth));
    if (place->names.package.file)
        add_row(&account, "at", line_words(arena, place->names.package));
    if (place->source.file && (account.lead.file != place->source.file || account.lead.line != place->source.line))
        add_row(&account, "at", line_words(arena, place->source));
    if (!place->source.file)
        add_row(&account, "code", place->instruction);
    add_row(&account, "by", layer_words(arena, &place->names));
    add_row(&account, "in", launch_words(arena, finding));
    add_row(&account, "range", finding->launched_by.range);
    if (finding->count)
        add_row(&account, "moved", extent_words(arena, finding));
    if (finding->read_by.name)
        add_row(
            &account, "read",
            arena_format(arena, "by the host in %s%s", finding->read_by.name, host_words(arena, &finding->read_by)));
    if (!finding->difference)
        add_row(&account, "fault", fault_words(finding->fault));
    return account;
}

const char *step_words(struct arena *arena, const struct step *step)
{
    const struct place *place = &step->place;
    const char *words = step->text ? step->text : "";
    if (place->source.file)
        words = arena_format(arena, "%s, at %s", words, line_words(arena, place->source));
    if (place->kernel && place->names.op)
        return arena_format(arena, "%s, by %s", words, layer_words(arena, &place->names));
    return place->kernel ? arena_format(arena, "%s, in %s", words, short_name(arena, place->kernel)) : words;
}

static bool is_python(const char *file)
{
    return file && (*file == '<' || fnmatch("*.py", file, 0) == 0);
}

const char *advice_words(const struct report *report)
{
    const char *advice = NULL;
    LIST_EACH(entry, report->entries) {
        const struct finding *finding = entry->finding;
        if (finding->severity == SEVERITY_NOTE || is_python(finding->launched_by.source.file))
            continue;
        // What a scan or the backstop found has no line in any build.
        if (!finding->place.source.file && finding->thread_known)
            return "build with -lineinfo (nvcc) or -g (GCC) to see source lines";
        if (finding->place.in_library && !finding->launched_by.source.file)
            advice = "build with -g to see which of your lines called the library";
    }
    return advice;
}
