// The syntax of suppression files. A rule that is wider than its writer meant hides errors, so whatever has two likely
// readings is refused.
#include "base/patterns.h"
#include "check/kinds.h"
#include "report/suppressions.h"
#include "report/words.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

enum { PATTERN_MAX = 4096 };

static const char *const keywords[RULE_KEYWORD_COUNT] = {"kind", "kernel", "file", "line", "module", "operator"};

// One KEYWORD: VALUE line.
struct field {
    enum rule_keyword keyword;
    const struct rule_item *items;
    unsigned line;
    bool starts_paragraph;
};

static char *trimmed(char *text)
{
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1]))
        *--end = '\0';
    return text + strspn(text, " \t");
}

static bool names_a_kind(const char *pattern)
{
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        if (fnmatch(pattern, kinds[kind]->name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

// A path may hold a comma or a #, so they only count after an extension, a line's number or a star.
static bool ends_a_file_name(const char *start, const char *end)
{
    while (end > start && isblank((unsigned char)end[-1]))
        end--;
    const char *word = end;
    while (word > start && (isalnum((unsigned char)word[-1]) || strchr("+?[]", word[-1])))
        word--;
    if (word == start)
        return false;
    return word[-1] == '*' || (word < end && word[-1] == (isdigit((unsigned char)*word) ? ':' : '.'));
}

// Where an item without quotes ends: at a comma outside brackets, at a comment, or with the line.
static char *end_of_item(char *start, enum rule_keyword keyword, bool at_commas)
{
    int depth = 0;
    char *at = start;
    for (; *at; at += at[0] == '\\' && at[1] ? 2 : 1) {
        depth += (strchr("<([{", *at) != NULL) - (strchr(">)]}", *at) != NULL);
        bool comment = *at == '#' && (at == start ? keyword != RULE_FILE : isblank((unsigned char)at[-1]));
        if ((comment || (*at == ',' && at_commas && !depth)) && (keyword != RULE_FILE || ends_a_file_name(start, at)))
            break;
    }
    return at;
}

enum commas { COMMAS_PART_ITEMS, COMMAS_IN_ONE_NAME, COMMAS_UNCLEAR };

// A demangled name has ", " between its arguments, and stars may stand for the brackets round them.
static enum commas commas_of_kernel(struct arena *arena, char *value)
{
    char *text = arena_copy(arena, value, (size_t)(end_of_item(value, RULE_KERNEL, false) - value));
    enum commas commas = COMMAS_PART_ITEMS;
    for (char *at = text; !strpbrk(text, "\"'") && *(at = end_of_item(at, RULE_KERNEL, true)) == ',';) {
        at++;
        char *item = at + strspn(at, " ");
        bool closes = strcspn(item, ">)") < strcspn(item, "<(");
        if (!memchr(text, '*', (size_t)(at - text)) || !*at || !strchr(" *?", *at) || !(closes || strchr(item, '*')))
            continue;
        // No kernel has such a name, and nobody lists a lone star.
        char *word = arena_copy(arena, item, strcspn(item, ","));
        word += strspn(word, "*?\\");
        word[strcspn(word, "*?\\ ")] = '\0';
        if (closes || is_like(word, "@(|[-0-9]*|bool|true|false|char|short|int|long|unsigned|float|double|__half)"))
            return COMMAS_IN_ONE_NAME;
        commas = COMMAS_UNCLEAR;
    }
    return commas;
}

static const char *read_line_number(struct rule_item *item, const char *text)
{
    unsigned long long line = strtoull(text, NULL, 10);
    item->line = (uint32_t)line;
    return text[strspn(text, "0123456789")] || !line || line > UINT32_MAX ? "line: takes a number from 1 up" : NULL;
}

// The number after the path's last colon, or NULL.
static char *line_of_path(char *path)
{
    char *colon = strrchr(path, ':');
    return colon && colon > path && colon[-1] != '\\' && colon[1] && !colon[1 + strspn(colon + 1, "-0123456789")]
               ? colon + 1
               : NULL;
}

static const char *read_path(struct arena *arena, struct rule_item *item, char *path)
{
    char *line = line_of_path(path);
    if (line)
        line[-1] = '\0';
    if (line && line_of_path(path))
        return "a rule cannot name a column; write FILE:LINE";
    // Without its dot, ./* would match every file anywhere.
    while (strncmp(path, "./", 2) == 0 && !strchr("*?[/", path[2]))
        path += 2;
    item->pattern = path;
    if (strncmp(path, "~/", 2) == 0) {
        const char *home = getenv("HOME");
        if (!home || !*home)
            return "HOME is not set, so ~ names no folder";
        char *pattern = arena_allocate(arena, 2 * strlen(home) + strlen(path), 1), *end = pattern;
        for (; home[strspn(home, "/")]; home++)
            end += sprintf(end, "\\%c", *home);
        stpcpy(end, path + 1);
        item->pattern = pattern;
    }
    return line ? read_line_number(item, line) : NULL;
}

static const char *add_item(struct arena *arena, struct field *field, char *text)
{
    if (!*text)
        return arena_format(arena, "%s: has %s", keywords[field->keyword], field->items ? "an empty item" : "no value");
    struct rule_item *item = arena_allocate(arena, 1, sizeof *item);
    item->next = field->items;
    field->items = item;
    if (field->keyword == RULE_LINE)
        return read_line_number(item, text);
    if (field->keyword == RULE_FILE)
        return read_path(arena, item, text);
    item->pattern = text;
    if (field->keyword == RULE_KIND && !names_a_kind(text))
        return arena_format(arena, "no kind of finding is called '%.60s'", text);
    return NULL;
}

static const char *read_items(struct arena *arena, struct field *field, char *value)
{
    enum commas commas = field->keyword == RULE_KERNEL ? commas_of_kernel(arena, value) : COMMAS_PART_ITEMS;
    if (commas == COMMAS_UNCLEAR)
        return "the comma may part two kernels, or two arguments of one; put quotes round each pattern";
    if (field->keyword == RULE_LINE && is_like(value, "[0-9]?([0-9]),[0-9][0-9][0-9]?([ \t]*)"))
        return "the comma may part two lines, or thousands; add a space after it, or leave it out";
    // No kind or number holds a comma, so quotes may as well be round a whole list of them.
    for (char *at = value; (field->keyword == RULE_KIND || field->keyword == RULE_LINE) && (at = strpbrk(at, "\"'"));)
        *at = ' ';
    for (bool more = true; more;) {
        value += strspn(value, " \t");
        char *closing = NULL, *end = NULL;
        if (*value == '"' || *value == '\'') {
            if (!(closing = strchr(value + 1, *value)))
                return "a quote is not closed";
            end = closing + 1 + strspn(closing + 1, " \t");
            if (*end && *end != ',' && *end != '#')
                return "put the quotes round a whole pattern, and a comma between two";
            *closing = '\0';
        } else {
            end = end_of_item(value, field->keyword, commas == COMMAS_PART_ITEMS);
        }
        more = *end == ',';
        *end = '\0';
        const char *problem = add_item(arena, field, closing ? value + 1 : trimmed(value));
        if (problem)
            return problem;
        value = end + more;
    }
    return NULL;
}

static const char *read_field(struct arena *arena, struct field *field, char *line)
{
    char *colon = strchr(line, ':');
    if (!colon || strlen(line) > PATTERN_MAX)
        return colon ? "it is too long" : "write KEYWORD: VALUE";
    *colon = '\0';
    const char *key = trimmed(line);
    for (field->keyword = 0; field->keyword < RULE_KEYWORD_COUNT; field->keyword++)
        if (strcasecmp(key, keywords[field->keyword]) == 0)
            return read_items(arena, field, trimmed(colon + 1));
    return arena_format(arena, "unknown keyword '%.60s'; use kind, kernel, file, line, module or operator", key);
}

static const char *at_line(struct arena *arena, unsigned line, const char *problem)
{
    return problem ? arena_format(arena, "line %u: %s", line, problem) : NULL;
}

static const char *add_field(struct arena *arena, struct rule *rule, const struct field *field)
{
    if (rule->items[field->keyword] && field->keyword == RULE_KIND)
        return "where kind: does not always come first, put a blank line between rules";
    if (rule->items[field->keyword])
        return arena_format(arena, "the rule already has a %s", keywords[field->keyword]);
    rule->items[field->keyword] = field->items;
    const struct rule_item *files = rule->items[RULE_FILE], *lines = rule->items[RULE_LINE];
    for (const struct rule_item *file = files; file && lines; file = file->next)
        if (file->line)
            return "the rule already has a line";
    if (files && lines && files->next && lines->next)
        return "it is unclear which line is in which file; write file: a.cu:1, b.cu:2";
    return NULL;
}

// Makes a rule of each paragraph, or else starts one at each kind.
static const char *group(struct suppressions *suppressions, const struct field *fields, size_t count, bool paragraphs)
{
    for (size_t first = 0, end; first < count; first = end) {
        struct rule rule = {0};
        end = first;
        do {
            const char *problem = add_field(&suppressions->arena, &rule, &fields[end]);
            if (problem)
                return at_line(&suppressions->arena, fields[end].line, problem);
        } while (++end < count && !(paragraphs ? fields[end].starts_paragraph : fields[end].keyword == RULE_KIND));
        if (!rule.items[RULE_KIND])
            return at_line(&suppressions->arena, fields[first].line, "the rule has no kind (write kind: * for any)");
        LIST_ADD(suppressions->rules, rule);
    }
    return NULL;
}

static const char *add_rules(struct suppressions *suppressions, const struct field *fields, size_t count)
{
    const struct field *before_kind = NULL; // starts a paragraph whose kind comes later
    bool kindless = false;                  // a paragraph has none, so blank lines cannot be what parts the rules
    for (size_t first = 0, end; first < count; first = end) {
        bool has_kind = fields[first].keyword == RULE_KIND;
        for (end = first + 1; end < count && !fields[end].starts_paragraph; end++)
            has_kind |= fields[end].keyword == RULE_KIND;
        kindless |= !has_kind;
        if (has_kind && fields[first].keyword != RULE_KIND && !before_kind)
            before_kind = &fields[first];
    }
    size_t earlier = suppressions->rules.count;
    const char *problem = group(suppressions, fields, count, false);
    if (before_kind && problem) {
        suppressions->rules.count = earlier;
        problem = group(suppressions, fields, count, true);
    } else if (before_kind && !kindless) {
        problem = arena_format(&suppressions->arena,
                               "line %u: %s: may belong to the rule above or to the kind: below; put kind: first",
                               before_kind->line, keywords[before_kind->keyword]);
    }
    if (problem)
        suppressions->rules.count = earlier;
    return problem;
}

const char *suppressions_parse(struct suppressions *suppressions, const char *text, size_t size)
{
    if (memchr(text, '\0', size))
        return "it holds a NUL byte; save it as UTF-8";
    struct arena *arena = &suppressions->arena;
    size_t skipped = byte_order_mark_size(text, size);
    char *rest = arena_copy(arena, text + skipped, size - skipped);
    LIST(struct field) fields = {0};
    const char *problem = NULL;
    bool after_blank = true;
    for (unsigned number = 1; *rest && !problem; number++) {
        char *line = rest, *end = line + strcspn(line, "\r\n");
        rest = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
        *end = '\0';
        line = trimmed(line);
        after_blank |= !*line;
        if (!*line || *line == '#')
            continue;
        struct field field = {.line = number, .starts_paragraph = after_blank};
        problem = at_line(arena, number, read_field(arena, &field, line));
        LIST_ADD(fields, field);
        after_blank = false;
    }
    problem = problem ? problem : add_rules(suppressions, fields.items, fields.count);
    free(fields.items);
    return problem;
}
