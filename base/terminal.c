#include "base/terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ESCAPE_SIZE = sizeof "\\x00" - 1 };

// The length of the character that starts here, or 0 when it is malformed, a control or a change of writing direction.
static size_t harmless_length(const uint8_t *text)
{
    static const uint32_t least_of_length[] = {0, 0, 0xa0, 0x800, 0x10000}; // 0x80 to 0x9f are controls
    if (*text < 0x80)
        return *text >= ' ' && *text != 0x7f;
    size_t length = *text >= 0xf8 ? 0 : *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : *text >= 0xc0 ? 2 : 0;
    uint32_t point = *text & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    bool directional = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return point >= least_of_length[length] && point <= 0x10ffff && !surrogate && !directional ? length : 0;
}

const char *printable(struct arena *arena, const char *text)
{
    if (!text)
        return NULL;
    char *result = arena_allocate(arena, strlen(text) * ESCAPE_SIZE + 1, 1), *end = result;
    while (*text) {
        size_t length = harmless_length((const uint8_t *)text);
        if (length)
            end = mempcpy(end, text, length);
        else if (*text == '\t')
            *end++ = ' ';
        else
            end += sprintf(end, "\\x%02x", (uint8_t)*text);
        text += MAX(length, 1);
    }
    return result;
}

bool takes_escapes(FILE *out)
{
    const char *terminal = getenv("TERM");
    return isatty(fileno(out)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

__attribute__((format(printf, 3, 0))) static void write_line(FILE *out, const char *prefix, const char *format,
                                                             va_list arguments)
{
    struct arena arena = {0};
    fprintf(out, "%s%s\n", prefix, printable(&arena, arena_vformat(&arena, format, arguments)));
    arena_release(&arena);
}

int complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    write_line(stderr, "fpwatch: ", format, arguments);
    va_end(arguments);
    return STATUS_REFUSED;
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stdout, "", format, arguments);
    va_end(arguments);
}

const char *counted(struct arena *arena, uint64_t count, const char *one, const char *many)
{
    return arena_format(arena, "%" PRIu64 " %s", count, count == 1 ? one : many);
}
