#include "report/suppressions.h"
#include "report/words.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

// An absent list matches anything.
static bool has_name(const struct rule_item *items, const char *name, int flags)
{
    for (const struct rule_item *item = items; item; item = item->next)
        if (fnmatch(item->pattern, name, flags) == 0)
            return true;
    return !items;
}

// A pattern matches the whole path, or its last parts.
static bool has_place(const struct rule_item *items, struct source_line source)
{
    for (const struct rule_item *item = items; item; item = item->next) {
        if (item->line && item->line != source.line)
            continue;
        if (!item->pattern)
            return true;
        for (const char *part = source.file; part; part = strchr(part, '/') ? strchr(part, '/') + 1 : NULL)
            if (fnmatch(item->pattern, part, 0) == 0)
                return true;
    }
    return !items;
}

static bool is_at(const struct rule *rule, struct source_line source)
{
    return has_place(rule->items[RULE_FILE], source) && has_place(rule->items[RULE_LINE], source);
}

// A module covers those inside it, and an operator needs no namespace. A finding that has no such name matches no list.
static bool has_names(const struct rule *rule, const struct names *names, struct arena *arena)
{
    const struct rule_item *modules = rule->items[RULE_MODULE], *operators = rule->items[RULE_OPERATOR];
    char *module = modules ? arena_text(arena, names->module) : NULL;
    while (module && !has_name(modules, module, 0)) {
        size_t length = strlen(module);
        while (length && !strchr("./", module[--length]))
            continue;
        module = length ? arena_copy(arena, module, length) : NULL;
    }
    const char *colon = names->op ? strrchr(names->op, ':') : NULL;
    return (!modules || module) && (!operators || (names->op && has_name(operators, names->op, 0)) ||
                                    (colon && has_name(operators, colon + 1, 0)));
}

static bool covers_step(const struct suppressions *suppressions, const struct finding *finding)
{
    struct arena arena = {0};
    const char *symbol = finding->place.kernel ? finding->place.kernel : "";
    const char *names[] = {symbol, demangled(&arena, symbol), bare_name(&arena, symbol)};
    // The line that called backward(), or a compiled function, stands for all that was written inside.
    struct source_line launch = users_line(&(struct place){.source = finding->place.source, finding->place.in_library},
                                           finding->launched_by.source),
                       package = finding->place.names.package;
    bool covered = false;
    LIST_EACH(rule, suppressions->rules) {
        if (covered ||
            !(is_at(rule, lead_line(finding)) || is_at(rule, finding->place.source) || is_at(rule, launch) ||
              (package.file && is_at(rule, package))) ||
            !has_names(rule, &finding->place.names, &arena) ||
            !has_name(rule->items[RULE_KIND], finding->kind->name, FNM_CASEFOLD))
            continue;
        for (size_t i = 0; i < COUNT_OF(names); i++)
            covered |= has_name(rule->items[RULE_KERNEL], names[i], 0);
    }
    arena_release(&arena);
    return covered;
}

bool suppressions_cover(const struct suppressions *suppressions, const struct finding *finding)
{
    if (!suppressions->rules.count)
        return false;
    bool covered = covers_step(suppressions, finding);
    LIST_EACH(link, finding->links) {
        struct finding step = link_finding(link);
        covered = covered || covers_step(suppressions, &step);
    }
    return covered;
}

void suppressions_apply(const struct suppressions *suppressions, struct report *report)
{
    size_t kept = 0;
    LIST_EACH(entry, report->entries) {
        if (!suppressions_cover(suppressions, entry->finding)) {
            report->entries.items[kept++] = *entry;
            continue;
        }
        report->suppressed += entry->finding->severity != SEVERITY_NOTE;
        free(entry->sightings.items);
    }
    report->entries.count = kept;
}

// What a report shows as \xNN, and what a line cannot end with, matches as a wildcard.
static void write_pattern(const char *key, const char *name, FILE *out)
{
    fprintf(out, "%s: ", key);
    for (const char *at = name; *at; at++) {
        bool shown = at[0] == '\\' && at[1] == 'x' && isxdigit((unsigned char)at[2]) && isxdigit((unsigned char)at[3]);
        if (shown || *at == ' ')
            fputc(shown ? '*' : '?', out);
        else
            fprintf(out, "%s%c", strchr("*?[\\,:#~\"'", *at) ? "\\" : "", *at);
        at += shown ? strlen("xNN") : 0;
    }
    fputs(*name ? "\n" : "*\n", out);
}

void suppression_write(const struct finding *finding, FILE *out)
{
    struct arena arena = {0};
    struct source_line lead = lead_line(finding);
    fprintf(out, "# %s\nkind: %s\n", printable(&arena, finding->message), finding->kind->name);
    write_pattern("kernel", printable(&arena, bare_name(&arena, finding->place.kernel)), out);
    if (lead.file)
        write_pattern("file", printable(&arena, basename(lead.file)), out);
    if (lead.file && lead.line)
        fprintf(out, "line: %u\n", lead.line);
    if (finding->place.names.module)
        write_pattern("module", printable(&arena, finding->place.names.module), out);
    if (finding->place.names.op)
        write_pattern("operator", printable(&arena, finding->place.names.op), out);
    arena_release(&arena);
}

void suppressions_release(struct suppressions *suppressions)
{
    free(suppressions->rules.items);
    arena_release(&suppressions->arena);
    *suppressions = (struct suppressions){0};
}
