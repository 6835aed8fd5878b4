// Device printf: the text that one call should produce.
#include "replay/machine/block.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_TEXT = 4096, MAX_PRINTS = 1 << 16, MAX_CONVERSION = 32 };

struct printer {
    struct block *block;
    struct lane_step *step;
    unsigned used; // bytes of the arguments
    FILE *out;
};

static void read_text(struct printer *printer, uint64_t address, char text[MAX_TEXT])
{
    uint64_t byte = 1;
    size_t size = 0;
    while (byte && size < MAX_TEXT &&
           access_read(printer->block, printer->step->where.thread, address + size, 1, &byte))
        text[size++] = (char)byte;
    if (size == MAX_TEXT)
        block_stop(printer->block, 0, ENDING_UNSUPPORTED, "the kernel prints a string of more than %d bytes",
                   MAX_TEXT - 1);
    text[MIN(size, MAX_TEXT - 1)] = 0;
}

// Arguments lie in one buffer, each at its natural alignment.
static uint64_t next_argument(struct printer *printer, unsigned size)
{
    uint64_t value;
    printer->used = (printer->used + size - 1) / size * size + size;
    access_read(printer->block, printer->step->where.thread, printer->step->sources[1] + printer->used - size, size,
                &value);
    printer->step->results[0]++;
    return value;
}

// The conversion is checked to hold one specifier of the matching type, and nothing else.
static void print_conversion(struct printer *printer, const char *conversion, char kind)
{
    if (strchr("fFeEgGaA", kind)) {
        uint64_t bits = next_argument(printer, 8);
        double value;
        memcpy(&value, &bits, sizeof value);
        fprintf(printer->out, conversion, value);
    } else if (kind == 's') {
        char text[MAX_TEXT] = "(null)";
        uint64_t address = next_argument(printer, 8);
        if (address)
            read_text(printer, address, text);
        fprintf(printer->out, conversion, text);
    } else if (kind == 'p' || strchr(conversion, 'l')) {
        fprintf(printer->out, conversion, next_argument(printer, 8));
    } else {
        fprintf(printer->out, conversion, (uint32_t)next_argument(printer, 4));
    }
}

// The length of the conversion at `at`, or 0 for one whose output the CUDA manual does not define.
static size_t conversion_size(const char *at)
{
    static const char digits[] = "0123456789";
    const char *end = at + 1 + strspn(at + 1, "#0+- ");
    size_t width = strspn(end, digits), precision = end[width] == '.' ? 1 + strspn(end + width + 1, digits) : 0;
    end += width + precision;
    size_t longs = strspn(end, "l"), length = longs ? longs : strspn(end, "h");
    end += length;
    bool known = *end && strchr(!length ? "diouxXcspfFeEgGaA" : longs == 1 ? "diouxXfFeEgGaA" : "diouxX", *end);
    return known && width <= 3 && precision <= 4 && length <= 2 && end - at < MAX_CONVERSION - 1
               ? (size_t)(end - at) + 1
               : 0;
}

void step_print(struct block *block, struct lane_step *step)
{
    struct print print = {step->where, NULL};
    size_t text_size;
    struct printer printer = {block, step, 0, open_memstream(&print.text, &text_size)};
    if (!printer.out || block->worker->part.prints.count >= MAX_PRINTS)
        block_stop(block, 0, ENDING_UNSUPPORTED, "the kernel prints more than %d times", MAX_PRINTS);
    if (!printer.out)
        return;
    char format[MAX_TEXT], conversion[MAX_CONVERSION];
    read_text(&printer, step->sources[0], format);
    for (const char *at = format; *at && !block_stopped(block);) {
        size_t size = *at == '%' ? conversion_size(at) : 0;
        if (size) {
            snprintf(conversion, sizeof conversion, "%.*s", (int)size, at);
            print_conversion(&printer, conversion, at[size - 1]);
            at += size;
        } else if (*at != '%' || at[1] == '%') {
            fputc(*at, printer.out);
            at += *at == '%' ? 2 : 1;
        } else {
            step->events = EVENT_UNSPECIFIED;
            break;
        }
    }
    fclose(printer.out);
    LIST_ADD(block->worker->part.prints, print);
    step->space = step->sources[1] >> 32 == WINDOW_LOCAL ? SPACE_LOCAL : SPACE_GLOBAL;
    step->address = step->space == SPACE_LOCAL ? (uint32_t)step->sources[1] : step->sources[1];
    step->size = printer.used;
}
