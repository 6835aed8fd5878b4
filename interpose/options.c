#include "interpose/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIELD(name) offsetof(struct options, name)

enum { DEFAULT_DEADLINE = 2000, QUOTED_MAX = 60, UNREADABLE_EXIT_STATUS = 2, TYPING_MISTAKES_MAX = 2 };

#define SPACES " \t\r\n"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
// The first always end a value that has no quotes. The second do so only before another option.
#define HARD_SEPARATORS ":\r\n"
#define SOFT_SEPARATORS ",; \t"
#define SEPARATORS HARD_SEPARATORS SOFT_SEPARATORS

// One option as it was typed.
struct pair {
    const char *start, *end;
    size_t name_length;
    const char *problem;      // with its quotes
    char value[PATH_MAX + 1]; // without quotes; one that fills this is too long
};

const struct option_facts option_facts[] = {
    {"out", "DIR", OPTION_PATH, FIELD(out), 0, 0, "the output folder (%p pid, %r MPI rank, %h host)"},
    {"capture", "findings|all|none", OPTION_CHOICE, FIELD(capture), 0, 0, "what to record for replay"},
    {"replay", "sample|all", OPTION_CHOICE, FIELD(all_launches), 0, 0, "which launches to replay"},
    {"blocks", "sample|all", OPTION_CHOICE, FIELD(all_blocks), 0, 0, "which blocks of a large launch to replay"},
    {"overhead", "N%", OPTION_PERCENT, FIELD(overhead), 1, 1000, "watch fewer launches, to add at most this much time"},
    {"kernels", "GLOB,...", OPTION_GLOBS, FIELD(kernels), 0, 0, "watch only kernels with one of these in their name"},
    {"skip", "GLOB,...", OPTION_GLOBS, FIELD(skip), 0, 0, "leave out kernels with one of these in their name"},
    {"launches", "FIRST-[LAST]", OPTION_RANGE, FIELD(launches), 0, 0, "watch only these launches, counted from 1"},
    {"threads", "N", OPTION_NUMBER, FIELD(threads), 0, 1024, "threads for replay (0: one for each core)"},
    {"deadline", "MS", OPTION_NUMBER, FIELD(deadline), 1, 3600000, "how long to wait for the GPU (2000)"},
    {"poison", "0|1", OPTION_CHOICE, FIELD(poison), 0, 0, "fill fresh device memory with tagged NaNs"},
    {"digits", "0|1", OPTION_SWITCH, FIELD(digits), 0, 0, "add a table of each line's good digits (also --digits)"},
    {"digests", "FILE", OPTION_PATH, FIELD(digests), 0, 0, "only record what each launch wrote, for fpwatch compare"},
    {"sketches", "0|1", OPTION_SWITCH, FIELD(sketches), 0, 0, "add to the digests what measures a difference"},
    {"suppressions", "FILE", OPTION_PATH, FIELD(suppressions), 0, 0, "rules for findings to leave out"},
    {"exitcode", "N", OPTION_NUMBER, FIELD(exit_status), 0, 255,
     "exit with N, not 0, on an error or an incomplete run"},
    {"halt", "never|error", OPTION_CHOICE, FIELD(halt), 0, 0, "raise SIGTRAP in the launch that causes an error"},
    {"cupti", "FILE", OPTION_PATH, FIELD(cupti), 0, 0, "the CUPTI library to use"},
    {0},
};

static bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

// Not tolower(), which follows the watched program's locale.
static int lower_case(char character)
{
    return character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character;
}

// Whether at most so many wrong, missing or extra letters lie between two words.
static bool is_near(const char *text, size_t length, const char *word, size_t word_length, unsigned mistakes)
{
    for (; length && word_length && lower_case(*text) == *word; length--, word_length--)
        text++, word++;
    if (!length || !word_length)
        return length + word_length <= mistakes;
    return mistakes && (is_near(text + 1, length - 1, word + 1, word_length - 1, mistakes - 1) ||
                        is_near(text + 1, length - 1, word, word_length, mistakes - 1) ||
                        is_near(text, length, word + 1, word_length - 1, mistakes - 1));
}

static const struct option_facts *nearest_option(const char *name, size_t length, unsigned most_mistakes)
{
    for (unsigned mistakes = 0; mistakes <= most_mistakes && 2 * mistakes <= length; mistakes++)
        for (const struct option_facts *option = option_facts; option->name; option++)
            if (is_near(name, length, option->name, strlen(option->name), mistakes))
                return option;
    return NULL;
}

static bool set_choice(unsigned *field, const char *choices, const char *value)
{
    for (unsigned index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");
        if (is_near(value, strlen(value), choices, length, 0)) {
            *field = index;
            return true;
        }
        choices += length + (choices[length] == '|');
    }
    return false;
}

static bool set_range(unsigned long long range[2], const char *value)
{
    size_t first = strspn(value, DIGITS), last = value[first] == '-' ? strspn(value + first + 1, DIGITS) : 0;
    if (!first || value[first] != '-' || value[first + 1 + last])
        return false;
    unsigned long long read[2] = {strtoull(value, NULL, 10), last ? strtoull(value + first + 1, NULL, 10) : ULLONG_MAX};
    if (read[0] <= read[1])
        memcpy(range, read, sizeof read);
    return read[0] <= read[1];
}

static bool set_number(unsigned *field, const struct option_facts *option, const char *value)
{
    size_t digits = strspn(value, DIGITS);
    unsigned long number = strtoul(value, NULL, 10);
    if (!digits || number < option->least || number > option->most ||
        (value[digits] && (option->type != OPTION_PERCENT || strcmp(value + digits, "%") != 0)))
        return false;
    *field = (unsigned)number;
    return true;
}

// No mangled name holds a space, a semicolon or a quote, so each of them can only be meant to part two globs.
static void set_globs(char *field, const char *value)
{
    do
        *field++ = is_one_of(*value, SPACES ";\"'") ? ',' : *value;
    while (*value++);
}

// Returns NULL, or what is wrong. Shells leave a ~ alone in --out=~/x and within quotes.
static const char *set_path(char *field, const struct option_facts *option, const char *value)
{
    bool at_home = value[0] == '~' && (!value[1] || value[1] == '/');
    const char *home = at_home ? getenv("HOME") : "";
    if (at_home && (!home || !*home))
        return "HOME is not set, so ~ names no folder";
    if ((option->offset == FIELD(out) || option->offset == FIELD(digests)) && strchr(home, '%'))
        return "HOME holds a %, so write the path in full";
    if (strlen(home) + strlen(value + at_home) >= PATH_MAX)
        return "it is too long";
    stpcpy(stpcpy(field, home), value + at_home);
    return NULL;
}

// Returns NULL, or what is wrong: "" where the option's own row says it best. A bad value changes nothing.
static const char *set_value(struct options *options, const struct option_facts *option, const char *value)
{
    void *field = (char *)options + option->offset;
    if (!*value || strlen(value) >= PATH_MAX)
        return *value ? "it is too long" : "";
    switch (option->type) {
    case OPTION_PATH: return set_path(field, option, value);
    case OPTION_GLOBS: set_globs(field, value); return NULL;
    case OPTION_SWITCH:
    case OPTION_CHOICE: return set_choice(field, option->values, value) ? NULL : "";
    case OPTION_RANGE: return set_range(field, value) ? NULL : "";
    default: return set_number(field, option, value) ? NULL : "";
    }
}

static bool set_option(struct options *options, const struct pair *pair, char error[OPTION_ERROR_SIZE])
{
    const struct option_facts *option = nearest_option(pair->start, pair->name_length, 0);
    const char *problem = !option ? "" : pair->problem ? pair->problem : set_value(options, option, pair->value);
    if (!problem)
        return true;
    const struct option_facts *meant = nearest_option(pair->start, pair->name_length, TYPING_MISTAKES_MAX);
    // Whoever tried to set this wants a run that went wrong to fail.
    if (meant && meant->offset == FIELD(exit_status))
        options->exit_status = UNREADABLE_EXIT_STATUS;
    int quoted = pair->end - pair->start < QUOTED_MAX ? (int)(pair->end - pair->start) : QUOTED_MAX;
    if (!option && meant)
        snprintf(error, OPTION_ERROR_SIZE, "unknown option '%.*s': did you mean %s?", quoted, pair->start, meant->name);
    else if (!option)
        snprintf(error, OPTION_ERROR_SIZE, "unknown option '%.*s': if it is part of a value, put that in quotes",
                 quoted, pair->start);
    else if (*problem)
        snprintf(error, OPTION_ERROR_SIZE, "bad option '%.*s': %s", quoted, pair->start, problem);
    else if (option->type == OPTION_NUMBER || option->type == OPTION_PERCENT)
        snprintf(error, OPTION_ERROR_SIZE, "bad option '%.*s': %s takes a number from %u to %u", quoted, pair->start,
                 option->name, option->least, option->most);
    else
        snprintf(error, OPTION_ERROR_SIZE, "bad option '%.*s': write %s=%s", quoted, pair->start, option->name,
                 option->values);
    return false;
}

static size_t dashes_at(const char *text)
{
    return text[0] == '-' && text[1] == '-' ? 2 : 0;
}

// Any name before an = counts, so that a misspelt option never ends up in the value before it.
static bool starts_option(const char *text)
{
    const char *name = text + dashes_at(text);
    size_t length = strspn(name, LETTERS DIGITS "_-");
    return strspn(name, LETTERS "_-") &&
           (name[length + strspn(name + length, " \t")] == '=' || (name != text && nearest_option(name, length, 0)));
}

// A path may end in a comma or hold a #, so these mean something else only where the rest of the text shows it.
enum style {
    STYLE_LIST = 1, // a soft separator may follow the last option too
    STYLE_LINES = 2 // a # after a space starts a comment
};

static const char *end_of_bare_value(const char *text, unsigned style)
{
    for (;; text += strspn(text, SOFT_SEPARATORS)) {
        text += strcspn(text, SEPARATORS);
        const char *next = text + strspn(text, SOFT_SEPARATORS);
        bool comment = style & STYLE_LINES && *next == '#' && next > text && is_one_of(next[-1], SPACES);
        if (*next && !comment && !is_one_of(*next, HARD_SEPARATORS) && !starts_option(next))
            continue;
        if (style & STYLE_LIST || starts_option(next))
            return text;
        while (next > text && is_one_of(next[-1], SPACES))
            next--;
        return next;
    }
}

static void keep_value(struct pair *pair, const char *start, const char *end, char quote)
{
    size_t length = 0;
    for (; start < end && length < PATH_MAX; start += *start == quote ? 2 : 1)
        pair->value[length++] = *start;
    pair->value[length] = '\0';
}

// Within quotes, the quote itself is written twice.
static const char *closing_quote(const char *opening)
{
    const char *at = strchr(opening + 1, *opening);
    while (at && at[1] == *opening)
        at = strchr(at + 2, *opening);
    return at;
}

static void read_pair(struct pair *pair, const char *text, unsigned style)
{
    const char *name = text + dashes_at(text), *name_end = name + strcspn(name, SEPARATORS "=");
    const char *equals = name_end + strspn(name_end, " \t"), *rest = *equals == '=' ? equals + 1 : name_end;
    const char *value = rest + strspn(rest, " \t"), *closing = NULL;
    *pair = (struct pair){name, end_of_bare_value(rest, style), .name_length = (size_t)(name_end - name)};
    if (*equals != '=' && name == text)
        return;
    if (!is_one_of(*value, "\"'")) {
        keep_value(pair, value, pair->end, '\0');
    } else if (!(closing = closing_quote(value))) {
        pair->problem = "its quote is not closed";
    } else {
        pair->end = end_of_bare_value(closing + 1, style | STYLE_LIST);
        pair->problem = pair->end == closing + 1 ? NULL : "put the quotes round the whole value";
        keep_value(pair, value + 1, closing, *value);
    }
}

bool options_parse(struct options *options, const char *text, char error[OPTION_ERROR_SIZE])
{
    *options = (struct options){.launches = {1, ULLONG_MAX}, .deadline = DEFAULT_DEADLINE};
    if (!text)
        return true;
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    char later_error[OPTION_ERROR_SIZE];
    bool good = true;
    unsigned style = strpbrk(text, "\r\n") ? STYLE_LINES : 0;
    for (struct pair pair; *(text += strspn(text, SEPARATORS)); text = pair.end) {
        pair.end = text + strcspn(text, "\r\n");
        if (style & STYLE_LINES && *text == '#')
            continue;
        read_pair(&pair, text, style);
        // A number or a choice cannot end in a separator, whatever came before.
        const struct option_facts *option = nearest_option(pair.start, pair.name_length, 0);
        if (option && option->type != OPTION_PATH)
            read_pair(&pair, text, style | STYLE_LIST);
        good &= set_option(options, &pair, good ? error : later_error);
        style |= is_one_of(*pair.end, ",;") ? STYLE_LIST : 0;
    }
    // Two runs have to record the same launches, however long each takes.
    options->overhead = *options->digests ? 0 : options->overhead;
    return good;
}

bool options_set(struct options *options, const char *text, char error[OPTION_ERROR_SIZE])
{
    struct pair pair = {text, text + strlen(text), .name_length = strcspn(text, "=")};
    if (text[pair.name_length])
        keep_value(&pair, text + pair.name_length + 1, pair.end, '\0');
    return set_option(options, &pair, error);
}

bool options_quote(char *out, size_t room, const char *pair)
{
    const char *equals = strchr(pair, '=');
    bool plain = !equals || !strpbrk(equals, SEPARATORS "\"'");
    size_t size = strlen(pair) + 1 + (plain ? 0 : 2);
    for (const char *at = equals; at && *at; at++)
        size += *at == '"';
    if (!equals || size > room)
        return false;
    for (const char *at = pair; *at; at++) {
        *out++ = *at;
        if (!plain && (at == equals || (at > equals && *at == '"')))
            *out++ = '"';
    }
    stpcpy(out, plain ? "" : "\"");
    return true;
}
