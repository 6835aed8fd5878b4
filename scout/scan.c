#include "scout/scan.h"

#include "ieee/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Vectors that lie a multiple of this many apart share a tag, so an old value can hide a new one but never make one up.
enum { TAGS = 1 << 19 };
// The low half of a float is as good as random, and often matches a 16-bit pattern. So such a match counts only among
// words whose halves are of about one size. Those of floats are with a chance of 0.3.
enum { ALIKE_WITHIN = 0x1400, FEWEST_ALIKE = 8, ALIKE_FOR_EACH_UNLIKE = 4 };

const struct value scan_patterns[SCAN_PATTERN_COUNT] = {
#define X(type, class, bits) {TYPE_##type, bits},
    SCAN_PATTERNS(X)
#undef X
};

static uint32_t patterns_of_size(unsigned size)
{
    uint32_t patterns = 0;
    for (unsigned i = 0; i < SCAN_PATTERN_COUNT; i++)
        patterns |= (uint32_t)(type_size(scan_patterns[i].type) == size) << i;
    return patterns;
}

static void write_entry(FILE *out)
{
    fprintf(out,
            ".version 6.4\n.target sm_70\n.address_size 64\n"
            ".global .align 8 .u32 tags[%d];\n.global .u32 claims[%d];\n.global .align 8 .u64 digests[%d];\n"
            ".visible .entry %s(.param .align 8 .b8 orders[%zu])\n{\n"
            ".reg .pred %%p, %%q, %%after;\n.reg .b16 %%e16_<8>;\n"
            ".reg .b32 %%e32_<4>, %%ticket, %%wanted, %%hits, %%a, %%b, %%c, %%alike, %%unlike;\n"
            ".reg .b64 %%e64_<2>, %%answer, %%at, %%end, %%step, %%x, %%y;\n",
            TAGS * SCAN_CLASSES, SCAN_PATTERN_COUNT, SCAN_CLASSES, SCAN_NAME, sizeof(struct scan_orders));
    fprintf(out,
            "ld.param.u64 %%answer, [orders];\nld.param.u32 %%ticket, [orders+%zu];\n"
            "ld.param.u32 %%wanted, [orders+%zu];\nld.param.u32 %%a, [orders+%zu];\nsetp.ne.u32 %%after, %%a, 0;\n"
            "mov.u32 %%c, %%ctaid.y;\nmov.u64 %%x, orders;\nmad.wide.u32 %%x, %%c, %zu, %%x;\n"
            "ld.param.u64 %%at, [%%x+%zu];\nld.param.u64 %%end, [%%x+%zu];\n",
            offsetof(struct scan_orders, ticket), offsetof(struct scan_orders, patterns),
            offsetof(struct scan_orders, after), sizeof(struct scan_range),
            offsetof(struct scan_orders, ranges[0].start), offsetof(struct scan_orders, ranges[0].end));
    fprintf(out,
            "mov.u32 %%a, %%ctaid.x;\nmov.u32 %%b, %%tid.x;\nmad.lo.u32 %%a, %%a, %d, %%b;\n"
            "mad.wide.u32 %%at, %%a, %d, %%at;\nmov.u32 %%b, %%nctaid.x;\nmul.wide.u32 %%step, %%b, %d;\n"
            "or.b32 %%a, %%a, %%c;\nsetp.eq.and.u32 %%p, %%a, 0, %%after;\n@!%%p bra vector;\n",
            SCAN_BLOCK, SCAN_VECTOR, SCAN_BLOCK * SCAN_VECTOR);
    for (size_t class = 0; class < SCAN_CLASSES; class ++)
        fprintf(out, "atom.global.exch.b64 %%x, [digests+%zu], 0;\nst.u64 [%%answer+%zu], %%x;\n",
                class * sizeof(uint64_t), offsetof(struct scan_answer, before[class]));
}

// Passes over most vectors at a quarter of the cost of comparing them. Every pattern has the bits 0x7c00 set in its top
// half, and the six lowest bits of a 16-bit one are all alike, which rules out most low halves of floats.
static void write_sieve(FILE *out)
{
    for (unsigned word = 0; word < SCAN_VECTOR / sizeof(uint32_t); word++)
        fprintf(out,
                "not.b32 %%a, %%e32_%u;\nand.b32 %%b, %%a, 0x7c000000;\nsetp.eq%s.u32 %%p, %%b, 0%s;\n"
                "add.u32 %%b, %%e32_%u, 1;\nand.b32 %%b, %%b, 0x3e;\nand.b32 %%a, %%a, 0x7c00;\nor.b32 %%a, %%a, %%b;\n"
                "setp.eq.or.u32 %%p, %%a, 0, %%p;\n",
                word, word ? ".or" : "", word ? ", %p" : "", word);
    fputs("@!%p bra next;\n", out);
}

static void write_comparisons(FILE *out, unsigned size)
{
    unsigned bits = size * 8;
    fprintf(out, "and.b32 %%a, %%wanted, %u;\nsetp.eq.u32 %%p, %%a, 0;\n@%%p bra compared%u;\n", patterns_of_size(size),
            bits);
    for (unsigned i = 0; i < SCAN_PATTERN_COUNT; i++) {
        if (type_size(scan_patterns[i].type) != size)
            continue;
        for (unsigned element = 0; element < SCAN_VECTOR / size; element++)
            fprintf(out, "setp.eq%s.b%u %%p, %%e%u_%u, 0x%" PRIx64 "%s;\n", element ? ".or" : "", bits, bits, element,
                    scan_patterns[i].bits, element ? ", %p" : "");
        fprintf(out, "@%%p or.b32 %%hits, %%hits, %u;\n", 1U << i);
    }
    fprintf(out, "compared%u:\n", bits);
}

// A word with one half that is zero or very large says nothing.
static void write_neighbourhood(FILE *out)
{
    uint32_t halves = patterns_of_size(sizeof(uint16_t));
    fprintf(out,
            "and.b32 %%a, %%hits, %u;\nsetp.eq.u32 %%p, %%a, 0;\n@%%p bra believed;\n"
            "mov.u32 %%alike, 0;\nmov.u32 %%unlike, 0;\nand.b64 %%x, %%at, -%d;\nadd.u64 %%y, %%x, %d;\n"
            "neighbour:\nld.global.u32 %%b, [%%x];\nand.b32 %%a, %%b, 0x7fff;\nbfe.u32 %%b, %%b, 16, 15;\n"
            "min.u32 %%c, %%a, %%b;\nmax.u32 %%b, %%a, %%b;\nsub.u32 %%a, %%b, %%c;\n"
            "setp.ne.u32 %%q, %%c, 0;\nsetp.lt.and.u32 %%p, %%a, %d, %%q;\n@%%p add.u32 %%alike, %%alike, 1;\n"
            "setp.lt.and.u32 %%q, %%b, 0x7c00, %%q;\nsetp.ge.and.u32 %%p, %%a, %d, %%q;\n"
            "@%%p add.u32 %%unlike, %%unlike, %d;\n"
            "add.u64 %%x, %%x, 4;\nsetp.lt.u64 %%p, %%x, %%y;\n@%%p bra neighbour;\n"
            "max.u32 %%unlike, %%unlike, %d;\nsetp.lt.u32 %%p, %%alike, %%unlike;\n@%%p and.b32 %%hits, %%hits, %u;\n"
            "believed:\n",
            halves, SCAN_NEIGHBOURHOOD, SCAN_NEIGHBOURHOOD, ALIKE_WITHIN, ALIKE_WITHIN, ALIKE_FOR_EACH_UNLIKE,
            FEWEST_ALIKE, ~halves);
}

bool scan_finds_halves(const uint8_t *bytes, size_t size)
{
    unsigned alike = 0, unlike = 0;
    for (size_t at = 0; at + sizeof(uint32_t) <= size; at += sizeof(uint32_t)) {
        uint16_t halves[2];
        memcpy(halves, bytes + at, sizeof halves);
        int low = MIN(halves[0] & INT16_MAX, halves[1] & INT16_MAX),
            high = MAX(halves[0] & INT16_MAX, halves[1] & INT16_MAX);
        alike += low && high - low < ALIKE_WITHIN;
        unlike += low && high < (int)format_beyond(TYPE_F16) && high - low >= ALIKE_WITHIN;
    }
    return alike >= MAX(ALIKE_FOR_EACH_UNLIKE * unlike, FEWEST_ALIKE);
}

bool scan_has_pattern(struct value value)
{
    for (unsigned i = 0; i < SCAN_PATTERN_COUNT; i++)
        if (scan_patterns[i].type == value.type && scan_patterns[i].bits == value.bits)
            return true;
    return false;
}

// Before the launch a match is tagged. After it, the first untagged match of each pattern is the answer.
static void write_class(FILE *out, unsigned class)
{
    uint32_t patterns = 0;
    for (unsigned i = 0; i < SCAN_PATTERN_COUNT; i++)
        patterns |= (uint32_t)(scan_class(i) == class) << i;
    fprintf(out,
            "and.b32 %%a, %%hits, %u;\nsetp.eq.u32 %%p, %%a, 0;\n@%%p bra class%u;\n"
            "div.u64 %%y, %%at, %d;\nand.b64 %%x, %%y, %d;\nmov.u64 %%y, tags;\nmad.lo.u64 %%x, %%x, 4, %%y;\n"
            "add.u64 %%x, %%x, %zu;\n@%%after bra after%u;\nst.global.u32 [%%x], %%ticket;\n"
            "mul.lo.u64 %%y, %%at, %%at;\nred.global.add.u64 [digests+%zu], %%y;\nbra class%u;\n"
            "after%u:\nld.global.u32 %%a, [%%x];\nsetp.eq.u32 %%p, %%a, %%ticket;\n@%%p bra class%u;\n",
            patterns, class, SCAN_VECTOR, TAGS - 1, class * sizeof(uint32_t) * TAGS, class, class * sizeof(uint64_t),
            class, class, class);
    for (unsigned i = 0; i < SCAN_PATTERN_COUNT; i++)
        if (scan_class(i) == class)
            fprintf(out,
                    "and.b32 %%a, %%hits, %u;\nsetp.ne.u32 %%p, %%a, 0;\n@%%p ld.global.u32 %%a, [claims+%zu];\n"
                    "setp.ne.and.u32 %%p, %%a, %%ticket, %%p;\n@%%p atom.global.exch.b32 %%a, [claims+%zu], %%ticket;\n"
                    "setp.ne.and.u32 %%p, %%a, %%ticket, %%p;\n@%%p st.u64 [%%answer+%zu], %%at;\n",
                    1U << i, i * sizeof(uint32_t), i * sizeof(uint32_t), offsetof(struct scan_answer, places[i]));
    fprintf(out, "class%u:\n", class);
}

char *scan_write(void)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    write_entry(out);
    fputs("vector:\nsetp.ge.u64 %p, %at, %end;\n@%p ret;\n"
          "ld.global.v4.b32 {%e32_0, %e32_1, %e32_2, %e32_3}, [%at];\n",
          out);
    write_sieve(out);
    fputs("mov.u32 %hits, 0;\nmov.b64 %e64_0, {%e32_0, %e32_1};\nmov.b64 %e64_1, {%e32_2, %e32_3};\n", out);
    for (unsigned word = 0; word < SCAN_VECTOR / sizeof(uint32_t); word++)
        fprintf(out, "mov.b32 {%%e16_%u, %%e16_%u}, %%e32_%u;\n", 2 * word, 2 * word + 1, word);
    for (unsigned element = sizeof(uint16_t); element <= sizeof(uint64_t); element *= 2)
        write_comparisons(out, element);
    fputs("and.b32 %hits, %hits, %wanted;\nsetp.eq.u32 %p, %hits, 0;\n@%p bra next;\n", out);
    write_neighbourhood(out);
    for (unsigned class = 0; class < SCAN_CLASSES; class ++)
        write_class(out, class);
    fputs("next:\nadd.u64 %at, %at, %step;\nbra vector;\n}\n", out);
    fclose(out);
    return text;
}

// An infinity of one type becomes that of another when it is converted.
static uint32_t patterns_like(uint64_t bits)
{
    uint32_t patterns = 0;
    for (unsigned i = 0; i < SCAN_PATTERN_COUNT; i++) {
        struct value pattern = scan_patterns[i];
        uint64_t packed =
            type_size(pattern.type) == sizeof(uint16_t) ? pattern.bits << 16 | pattern.bits : pattern.bits;
        if (bits != packed && bits != pattern.bits && (pattern.type != TYPE_F64 || bits != pattern.bits >> 32))
            continue;
        for (unsigned other = i % 2; other < SCAN_FIRST_NAN && i < SCAN_FIRST_NAN; other += 2)
            patterns |= 1U << other;
        patterns |= 1U << i;
    }
    return patterns;
}

static uint32_t choose(const struct kernel *kernel, const uint8_t *parameters, size_t parameters_size,
                       uint32_t *left_out)
{
    struct outline outline = {.types = kernel->hidden.types};
    for (size_t site = 0; site < kernel->code.count; site++)
        outline_add(&outline, kernel, site);
    uint32_t computed = 0, supplied = 0;
    for (unsigned i = 0; i < SCAN_PATTERN_COUNT; i++)
        computed |= (uint32_t)(outline.types >> scan_patterns[i].type & 1) << i;
    LIST_EACH(bits, outline.constants)
        supplied |= patterns_like(*bits);
    LIST_EACH(bits, kernel->hidden.constants)
        supplied |= patterns_like(*bits);
    free(outline.constants.items);
    for (size_t offset = 0; offset + sizeof(uint32_t) <= parameters_size; offset += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, parameters + offset, sizeof word);
        supplied |= word > UINT16_MAX ? patterns_like(word) : 0;
    }
    *left_out = computed & supplied;
    return computed & ~supplied;
}

uint32_t scan_choose(const struct kernel *kernel, const uint8_t *parameters, size_t parameters_size)
{
    return choose(kernel, parameters, parameters_size, &(uint32_t){0});
}

bool scan_leaves_out_patterns(const struct kernel *kernel, const uint8_t *parameters, size_t parameters_size)
{
    uint32_t left_out;
    choose(kernel, parameters, parameters_size, &left_out);
    return left_out;
}
