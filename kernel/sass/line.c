#include "kernel/sass/line.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LINE = 256 };

static const char word_letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.";

static bool accept(const char **at, const char *text)
{
    bool found = !strncmp(*at, text, strlen(text));
    *at += found ? strlen(text) : 0;
    return found;
}

static bool read_word(const char **at, char *word, size_t capacity)
{
    size_t size = strspn(*at, word_letters);
    if (size >= capacity)
        return false;
    *(char *)mempcpy(word, *at, size) = 0;
    *at += size;
    return true;
}

static bool read_register(const char **at, struct sass_operand *operand)
{
    static const struct file {
        const char *prefix, *fixed;
        enum sass_kind kind;
        cell first, count;
    } files[] = {{"R", "RZ", SASS_REGISTER, FIRST_REGISTER, 255},
                 {"UR", "URZ", SASS_REGISTER, FIRST_UNIFORM, 80},
                 {"P", "PT", SASS_PREDICATE, FIRST_PREDICATE, 7},
                 {"UP", "UPT", SASS_PREDICATE, FIRST_UNIFORM_PREDICATE, 7},
                 {"B", "SRZ", SASS_REGISTER, FIRST_CONVERGENCE, 16}};
    if (accept(at, "Rpc.LO")) {
        operand->kind = SASS_REGISTER;
        operand->cell = CELL_SPARE;
        return true;
    }
    for (const struct file *file = files; file < files + COUNT_OF(files); file++) {
        const char *digits = *at;
        if (!accept(at, file->fixed)) {
            char *end;
            unsigned long number =
                accept(&digits, file->prefix) && isdigit((uint8_t)*digits) ? strtoul(digits, &end, 10) : file->count;
            if (number >= file->count)
                continue;
            operand->cell = file->first + (cell)number;
            *at = end;
        }
        operand->kind = file->kind;
        return true;
    }
    return false;
}

// Registers and a number with plus signs between them, up to the closing bracket.
static bool read_sum(const char **at, struct sass_operand *operand)
{
    for (unsigned registers = 0; !accept(at, "]"); accept(at, "+")) {
        struct sass_operand term = {0};
        if (read_register(at, &term)) {
            *(registers++ ? &operand->uniform : &operand->cell) = term.cell;
            operand->wide |= accept(at, ".64");
            if (accept(at, ".") && !read_word(at, operand->word, sizeof operand->word))
                return false;
            continue;
        }
        char *end;
        operand->number = strtoll(*at, &end, 16);
        if (end == *at)
            return false;
        *at = end;
    }
    return true;
}

static bool read_value(const char **at, struct sass_operand *operand)
{
    // A descriptor only steers caches.
    if (accept(at, "desc[") && !read_sum(at, &(struct sass_operand){0}))
        return false;
    static const struct {
        const char *opening;
        enum sass_kind kind;
    } sums[] = {{"[", SASS_ADDRESS}, {"gdesc[", SASS_MATRICES}, {"idesc[", SASS_FORM}, {"tmem[", SASS_TENSOR}};
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        if (accept(at, sums[i].opening)) {
            operand->kind = sums[i].kind;
            return read_sum(at, operand);
        }
    if (accept(at, "c[")) {
        struct sass_operand bank = {0};
        operand->kind = SASS_CONSTANT;
        bool read = read_sum(at, &bank) && !bank.cell && (accept(at, "[") || accept(at, " [")) && read_sum(at, operand);
        operand->bank = (unsigned)bank.number;
        return read;
    }
    if (read_register(at, operand))
        return true;
    if (isdigit((uint8_t) * *at) || !strncmp(*at, "INF", 3) || (**at && !strncmp(*at + 1, "NAN", 3))) {
        uint64_t magnitude = strtoull(*at, NULL, 0);
        *operand =
            (struct sass_operand){.kind = SASS_NUMBER, .number = (int64_t)(operand->negated ? -magnitude : magnitude)};
        *at += strcspn(*at, ", ");
        return true;
    }
    operand->kind = SASS_NAME;
    return read_word(at, operand->word, sizeof operand->word) && *operand->word;
}

static bool read_operand(const char **at, struct sass_operand *operand)
{
    *operand = (struct sass_operand){0};
    operand->negated = !accept(at, "+") && accept(at, "-");
    operand->inverted = accept(at, "~") || accept(at, "!");
    operand->absolute = accept(at, "|");
    if (!read_value(at, operand) || (operand->absolute && !accept(at, "|")))
        return false;
    accept(at, ".reuse");
    return !accept(at, ".") || read_word(at, operand->word, sizeof operand->word);
}

bool sass_line_read(struct sass_line *line)
{
    char text[MAX_LINE];
    if (line->size >= sizeof text)
        return false;
    *(char *)mempcpy(text, line->text, line->size) = 0;
    const char *at = text;
    line->guard = (struct sass_operand){.kind = SASS_PREDICATE};
    if (accept(&at, "@") && (!read_operand(&at, &line->guard) || line->guard.kind != SASS_PREDICATE))
        return false;
    at += strspn(at, " ");
    size_t size = strcspn(at, ". ");
    if (size >= sizeof line->opcode)
        return false;
    *(char *)mempcpy(line->opcode, at, size) = 0;
    at += size;
    if (!read_word(&at, line->modifiers, sizeof line->modifiers))
        return false;
    char *policy = strrchr(text, ' '); // a bulk copy ends with one, for the caches
    if (policy && !strncmp(policy, " desc[", strlen(" desc[")) && !strstr(policy, "]["))
        *policy = 0;
    // A set of scoreboards, in braces, only says what to wait for.
    for (line->count = 0; *(at += strspn(at, ", ")) && *at != '{'; line->count++)
        if (line->count == SASS_OPERANDS || !read_operand(&at, &line->operands[line->count]))
            return false;
    return true;
}
