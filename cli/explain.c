// `fpwatch explain`: what a value is in each format, and what the host and the GPU make of it.
#include "cli/commands.h"
#include "ieee/soft.h"
#include "replay/semantics/evaluate.h"

#include <ctype.h>
#include <errno.h>
#include <fenv.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COLUMN = 46 };
static const char WHAT_TO_GIVE[] = "give bits (0x7fc02694), a number (1e-40, inf, FLT_MAX) or a NaN (nan(\"9876\"))";

static const enum type formats[] = {TYPE_F32, TYPE_F64, TYPE_F16, TYPE_BF16, TYPE_TF32, TYPE_E4M3, TYPE_E5M2};

struct request {
    enum { GIVEN_BITS, GIVEN_NUMBER, GIVEN_NAN } given;
    const char *text;
    uint64_t bits;  // or a NaN's tag
    unsigned width; // of the bits, as they were written
    double number;  // if it is inexact, the odd one of its two neighbours, which rounds to a narrower type as it would
    bool inexact;
};

static bool read_limit(struct request *request)
{
    for (size_t i = 0; i < 4 * COUNT_OF(formats); i++) {
        enum type type = formats[i / 4];
        uint64_t bits =
            (i % 2 ? number_smallest_normal(type) : number_largest(type, false)) | (i & 2 ? format_sign(type) : 0);
        const char *name = number_limit_name(type, bits);
        if (name && !strcmp(name, request->text)) {
            request->number = number_value(type, bits);
            return true;
        }
    }
    return false;
}

// nan, nan("9876"), nanf("0x7") and so on, with or without the quotes, which a shell likes to eat.
static const char *read_nan(struct request *request, const char *rest)
{
    request->given = GIVEN_NAN;
    rest += *rest == 'f';
    if (!*rest)
        return NULL;
    const char *tag = rest + strspn(rest, "(\"");
    char *end = (char *)tag;
    errno = 0;
    request->bits = isdigit((uint8_t)*tag) ? strtoull(tag, &end, 0) : 0;
    if (*rest != '(' || errno || strcmp(end + strspn(end, "\""), ")") != 0)
        return "a NaN's tag is a decimal, octal or hexadecimal number of up to 64 bits, as in nan(\"0xFEC\")";
    return NULL;
}

// NULL, or why the text is no value.
static const char *read_value(struct request *request, const char *text)
{
    *request = (struct request){GIVEN_NUMBER, text, .number = *text == '-' ? -1 : 1};
    const char *magnitude = text + (*text == '-' || *text == '+');
    size_t digits = strncasecmp(text, "0x", 2) ? 0 : strspn(text + 2, "0123456789abcdefABCDEF");
    if (digits && !text[2 + digits]) {
        request->given = GIVEN_BITS;
        request->bits = strtoull(text, NULL, 16);
        request->width = digits <= 2 ? 8 : digits <= 4 ? 16 : digits <= 8 ? 32 : 64;
        return digits > 16 ? "no format has more than 16 hexadecimal digits" : NULL;
    }
    if (!strncasecmp(magnitude, "nan", 3))
        return read_nan(request, magnitude + 3);
    if (read_limit(request))
        return NULL;
    char *end;
    fesetround(FE_DOWNWARD);
    double below = strtod(text, &end);
    fesetround(FE_UPWARD);
    double above = strtod(text, &end);
    fesetround(FE_TONEAREST);
    request->number = double_bits(below) & 1 ? below : above;
    request->inexact = below != above;
    if (end == text || (*end && strcasecmp(end, "f") != 0))
        return WHAT_TO_GIVE;
    return NULL;
}

static uint64_t bits_in(const struct request *request, enum type type)
{
    if (request->given == GIVEN_BITS)
        return request->bits;
    if (request->given == GIVEN_NAN) {
        uint64_t tag = (request->bits & (format_quiet_bit(type) - 1)) >> format_padding(type) << format_padding(type);
        return soft_nan(type) | tag | (request->number < 0 ? format_sign(type) : 0);
    }
    if (request->inexact && type == TYPE_F64)
        return double_bits(strtod(request->text, NULL));
    return number_from(type, request->number);
}

static const char *shown(struct arena *arena, struct value value)
{
    char text[VALUE_TEXT_SIZE];
    return arena_format(arena, "%-24s 0x%0*" PRIx64, value_text(value, text), (int)type_bits(value.type) / 4,
                        type_truncate(value.type, value.bits));
}

static const char *nature_of(struct arena *arena, const struct request *request, struct value value)
{
    static const char *const classes[] = {"zero", "subnormal", "normal", "infinite"};
    enum number_class class = number_classify(value.type, value.bits);
    uint64_t tag = number_nan_tag(value.type, value.bits);
    if (class == NUMBER_NAN) {
        const char *kind = value.bits & format_quiet_bit(value.type) ? "quiet NaN" : "signalling NaN";
        const char *cut = request->given == GIVEN_NAN && tag != request->bits ? "; the whole tag does not fit" : "";
        if (tag)
            return arena_format(arena, "%s with tag %" PRIu64 " = %#" PRIo64 " = %#" PRIx64 "%s", kind, tag, tag, tag,
                                cut);
        bool gpus = value.bits ==
                    (value.type == TYPE_F64 ? soft_nan(TYPE_F64) | format_sign(TYPE_F64) : format_sign(value.type) - 1);
        return arena_format(arena, "%s with no tag%s%s", kind, gpus ? ", as the GPU makes it" : "", cut);
    }
    const char *limit = number_limit_name(value.type, value.bits);
    bool rounded =
        request->given == GIVEN_NUMBER && (request->inexact || number_value(value.type, value.bits) != request->number);
    const char *fate = !rounded                   ? ""
                       : class == NUMBER_INFINITE ? ", overflowed"
                       : class == NUMBER_ZERO     ? ", underflowed"
                                                  : ", rounded";
    return arena_format(arena, "%s%s%s%s", classes[class], fate, limit ? ": " : "", limit ? limit : "");
}

enum action { TIMES_ONE, TIMES_ONE_FLUSHING, NEGATION, AT_LEAST_ZERO, TO_INTEGER, TO_OTHER, ACTION_COUNT };

// The host's own instruction, since C leaves a value that does not fit undefined.
#ifdef __x86_64__
#include <emmintrin.h>
#define truncate_on_host(x) _mm_cvttsd_si32(_mm_set_sd(x))
#else
#include <arm_neon.h>
#define truncate_on_host(x) vqmovnd_s64(vcvtd_s64_f64(x))
#endif

#define ON_HOST(name, host, from_bits, to_bits, greater, other, other_bits) \
    static uint64_t name(enum action action, uint64_t bits) \
    { \
        volatile host x = from_bits(bits), one = 1; \
        switch (action) { \
        case NEGATION: return to_bits(-x); \
        case AT_LEAST_ZERO: return to_bits(greater(x, 0)); \
        case TO_INTEGER: return (uint32_t)truncate_on_host(x); \
        case TO_OTHER: return other_bits((other)x); \
        default: return to_bits(x * one); \
        } \
    }
ON_HOST(float_on_host, float, float_from_bits, float_bits, fmaxf, double, double_bits)
ON_HOST(double_on_host, double, double_from_bits, double_bits, fmax, float, float_bits)

static void compare_machines(struct arena *arena, struct value value)
{
    enum type type = value.type;
    const struct {
        const char *text;
        struct instruction instruction;
    } actions[ACTION_COUNT] = {
        {"x * 1", {.op = OP_MULTIPLY, .type = type}},
        {"x * 1, -ftz", {.op = OP_MULTIPLY, .type = type, .flags = FLAG_FLUSH}},
        {"-x", {.op = OP_NEGATE, .type = type}},
        {"fmax(x, 0)", {.op = OP_MAXIMUM, .type = type}},
        {"(int)x", {.op = OP_CONVERT, .type = TYPE_S32, .rounding = ROUND_ZERO, .flags = FLAG_INTEGRAL}},
        {type == TYPE_F32 ? "(double)x" : "(float)x",
         {.op = OP_CONVERT, .type = type == TYPE_F32 ? TYPE_F64 : TYPE_F32}}};
    bool native = type == TYPE_F32 || type == TYPE_F64;
    printf("\n%-12s %-*s%s\n", type_facts[type].name, native ? COLUMN : 0, native ? "on the host" : "", "on the GPU");
    for (enum action action = TIMES_ONE; action < ACTION_COUNT; action++) {
        struct instruction instruction = actions[action].instruction;
        uint64_t results[MAX_RESULTS];
        if (action == TIMES_ONE_FLUSHING && type != TYPE_F32)
            continue;
        instruction.source_type = type;
        evaluate(&instruction, 0,
                 (uint64_t[MAX_SOURCES]){value.bits, instruction.op == OP_MULTIPLY ? format_one(type) : 0}, results);
        struct value gpu = {instruction.type, type_truncate(instruction.type, results[0])};
        struct value host = {gpu.type, native ? (type == TYPE_F32 ? float_on_host : double_on_host)(action, value.bits)
                                              : gpu.bits};
        printf("%-12s %-*s%s%s\n", actions[action].text, native ? COLUMN : 0, native ? shown(arena, host) : "",
               shown(arena, gpu), host.bits == gpu.bits ? "" : "  differs");
    }
}

static enum type format_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (!strcmp(name, type_facts[formats[i]].ptx_name) || !strcmp(name, type_facts[formats[i]].name))
            return formats[i];
    return TYPE_NONE;
}

static void explain(const struct request *request, enum type chosen)
{
    struct arena arena = {0};
    LIST(struct value) values = {0};
    for (const enum type *type = formats; type < formats + COUNT_OF(formats); type++) {
        bool fits = request->given != GIVEN_BITS || (type_bits(*type) == request->width && *type != TYPE_TF32);
        if (chosen ? *type == chosen : fits)
            LIST_ADD(values, (struct value){*type, bits_in(request, *type)});
    }
    LIST_EACH(value, values)
        printf("%-12s %-*s%s\n", type_facts[value->type].name, COLUMN, shown(&arena, *value),
               nature_of(&arena, request, *value));
    // Arithmetic exists for four of the formats. When all are listed, the usual two will do.
    LIST_EACH(value, values)
        if (value->type >= TYPE_F32 || (type_bits(value->type) == 16 && values.count < COUNT_OF(formats)))
            compare_machines(&arena, *value);
    free(values.items);
    arena_release(&arena);
}

// A value may start with a minus sign, which rules getopt out.
int explain_command(int argc, char **argv)
{
    static const char flag[] = "--type";
    const char *text = NULL, *format = NULL;
    for (int i = 1; i < argc; i++) {
        const char *rest = strncmp(argv[i], flag, strlen(flag)) ? NULL : argv[i] + strlen(flag);
        if (rest && (*rest == '=' || (!*rest && i + 1 < argc)))
            format = *rest ? rest + 1 : argv[++i];
        else if (text || !strncmp(argv[i], "--", 2))
            return complain("explain: give one value, and at most --type FORMAT");
        else
            text = argv[i];
    }
    enum type chosen = format ? format_named(format) : TYPE_NONE;
    if (format && !chosen)
        return complain("explain: unknown format '%s'; there are f64, f32, tf32, f16, bf16, e4m3 and e5m2", format);
    if (!text)
        return complain("explain: %s", WHAT_TO_GIVE);
    struct request request;
    const char *problem = read_value(&request, text);
    if (!problem && chosen && request.given == GIVEN_BITS && request.bits != type_truncate(chosen, request.bits))
        problem = "it has more bits than the format";
    if (problem)
        return complain("explain: cannot read '%s': %s", text, problem);
    explain(&request, chosen);
    return STATUS_OK;
}
