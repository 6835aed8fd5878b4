// report.sarif: the findings in SARIF 2.1.0, which code scanning services and editors read.
#include "check/kinds.h"
#include "report/json.h"
#include "report/model_words.h"
#include "report/outcome.h"

#include <ctype.h>

// Relative where the file lies below the working directory, which is how services match it to a repository's.
static const char *uri_of(struct arena *arena, const char *file)
{
    const char *path = nearby_path(file);
    char *uri = arena_allocate(arena, sizeof "file://" + strlen(path) * strlen("%00"), 1);
    char *end = stpcpy(uri, *path == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        end += sprintf(end, isalnum(*at) || strchr("/-._~", *at) ? "%c" : "%%%02X", *at);
    return uri;
}

// Readers take square brackets for links and braces for placeholders.
static json_t *message(struct arena *arena, const char *words)
{
    words = printable(arena, words);
    char *plain = arena_allocate(arena, 2 * strlen(words) + 1, 1), *end = plain;
    for (; *words; *end++ = *words++)
        if (strchr("[]{}", *words))
            *end++ = strchr("{}", *words) ? *words : '\\';
    return json_pack("{ss}", "text", plain);
}

// Code scanning refuses a result without a file and a line, so the nearest known line stands in, or else the program.
static struct source_line anchor_of(const struct report *report, const struct finding *finding)
{
    struct source_line anchor = lead_line(finding);
    LIST_EACH(step, finding->path)
        anchor = anchor.file ? anchor : step->place.source;
    anchor = anchor.file ? anchor : finding->read_by.source;
    anchor.file = anchor.file && *anchor.file           ? anchor.file
                  : report->program && *report->program ? report->program
                                                        : "program";
    return anchor;
}

static json_t *location(struct arena *arena, struct source_line source, const char *kernel)
{
    json_t *region = json_pack("{so}", "startLine", number(MAX(source.line, 1)));
    if (source.line && source.column)
        json_object_set_new(region, "startColumn", number(source.column));
    json_t *object = json_pack("{s{s{ss} so}}", "physicalLocation", "artifactLocation", "uri",
                               uri_of(arena, source.file), "region", region);
    if (kernel)
        json_object_set_new(object, "logicalLocations",
                            json_pack("[{so so ss}]", "name", text(arena, bare_name(arena, kernel)),
                                      "fullyQualifiedName", text(arena, demangled(arena, kernel)), "kind", "function"));
    return object;
}

static json_t *code_flows(struct arena *arena, const struct finding *finding, struct source_line anchor)
{
    if (!finding->path.count)
        return NULL;
    json_t *steps = json_array();
    LIST_EACH(step, finding->path) {
        json_t *where = location(arena, step->place.source.file ? step->place.source : anchor, step->place.kernel);
        json_object_set_new(where, "message", message(arena, step->text ? step->text : ""));
        json_array_append_new(steps, json_pack("{so}", "location", where));
    }
    return json_pack("[{s[{so}]}]", "threadFlows", "locations", steps);
}

static json_t *properties(struct arena *arena, const struct finding *finding)
{
    const struct names *names = &finding->place.names;
    json_t *object = names_are_known(names) ? json_with_names(arena, json_object(), names) : NULL;
    if (object && finding->tensor)
        json_object_set_new(object, "tensor", json_of_tensor(arena, finding->tensor, false));
    return object;
}

static json_t *result(struct arena *arena, const struct report *report, const struct entry *entry)
{
    const struct finding *finding = entry->finding;
    struct source_line anchor = anchor_of(report, finding);
    const char *words = message_words(arena, finding);
    words = finding->fix ? arena_format(arena, "%s. Fix: %s.", words, finding->fix) : words;
    return json_pack("{ss si ss so s[o] s{ss} so* so*}", "ruleId", finding->kind->name, "ruleIndex",
                     (int)kind_index(finding->kind->name), "level", severity_names[finding->severity], "message",
                     message(arena, words), "locations", location(arena, anchor, finding->place.kernel),
                     "partialFingerprints", "fpwatchId/v1", id_words(arena, entry->id), "codeFlows",
                     code_flows(arena, finding, anchor), "properties", properties(arena, finding));
}

// An empty list of results must not pass for a clean run when launches went unchecked.
static json_t *invocation(struct arena *arena, const struct report *report)
{
    const char *level = report_totals(report).verdicts[VERDICT_UNCHECKED] ? "warning" : "note";
    struct judgement judgement = report_judge(arena, report);
    json_t *notices = json_pack("[{ss so}]", "level", level, "message", message(arena, summary_words(arena, report)));
    LIST_EACH(gap, judgement.gaps)
        json_array_append_new(notices, json_pack("{ss so}", "level", "error", "message", message(arena, gap->text)));
    return json_pack("{sb so s{ss}}", "executionSuccessful", !judgement.gaps.count, "toolExecutionNotifications",
                     notices, "properties", "outcome", outcome_names[judgement.outcome]);
}

void report_write_sarif(struct report *report, FILE *out)
{
    struct arena arena = {0};
    json_t *rules = json_array(), *results = json_array();
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        json_array_append_new(
            rules, json_pack("{ss s{ss}}", "id", kinds[kind]->name, "shortDescription", "text", kinds[kind]->summary));
    LIST_EACH(entry, report->entries) {
        json_array_append_new(results, result(&arena, report, entry));
        arena_release(&arena);
    }
    json_t *root = json_pack("{ss s[{s{s{ss ss so}} s[o] so}]}", "version", "2.1.0", "runs", "tool", "driver", "name",
                             "fpwatch", "version", FPWATCH_VERSION, "rules", rules, "invocations",
                             invocation(&arena, report), "results", results);
    arena_release(&arena);
    json_dumpf(root, out, JSON_INDENT(2));
    fputc('\n', out);
    json_decref(root);
}
