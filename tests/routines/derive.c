// Writes a table of math functions from alone.cu. A *family* is what one toolkit makes of it for one target, with
// several sets of flags. A function gets a row for each family, unless an earlier row allows all that the family has.
#include "base/table.h"
#include "kernel/ir/passes.h"
#include "kernel/math/table.h"
#include "tests/support/code_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BUILDS = 8, LINE_COLUMNS = 120 };

struct tally {
    unsigned counts[MAX_BUILDS], leading[MAX_BUILDS], reads;
    unsigned strays[MAX_BUILDS]; // sites that only a later write ties to the arguments
    uint32_t position;           // of its last site in the first build
    unsigned ancestors;          // the arguments that this site is computed from
    unsigned any_from;           // the same, for all its sites
};

struct function {
    const char *name;
    enum type type;
    unsigned argument_count;
    int32_t slopes[2];
    unsigned negates;
    struct table tallies; // by label
    unsigned builds;
    uint32_t families;
};

static struct arena arena;
static struct table functions;
static LIST(struct function *) rows;
static struct routine_family families[MAX_FAMILIES];
static unsigned family;
static unsigned build;

static struct tally *tally_of(struct function *function, label name)
{
    void **tally = table_at(&function->tallies, name);
    return *tally ? *tally : (*tally = arena_allocate(&arena, 1, sizeof(struct tally)));
}

static unsigned count_coefficients(const struct values *values, uint32_t site, bool *seen)
{
    cell inputs[MAX_INPUTS];
    unsigned count = (values->labels[site] & LABEL_COEFFICIENT) != 0;
    seen[site] = true;
    for (unsigned i = values_inputs(values, site, inputs); i--;)
        EACH_SITE(writer, values->writers, inputs[i])
            count += *writer < site && !seen[*writer] ? count_coefficients(values, *writer, seen) : 0;
    return count;
}

static void note_signs(struct function *function, const struct values *values, uint32_t site, unsigned index, cell root)
{
    if (!root)
        return;
    for (unsigned i = 0; i < MAX_SOURCES; i++) {
        struct operand source = values->kernel->code.items[site].sources[i];
        cell read = source.high ? source.high : source.low;
        function->negates |= (unsigned)(values->root[read] == root && values->signs[read] == SIGN_FLIPPED) << index;
    }
}

// The first product's; or else that of a sum or a comparison, if the function lacks its mirror image.
static int32_t telling_slope(const struct values *values, cell root)
{
    int32_t telling = 0;
    EACH_SITE(site, values->readers, root) {
        int32_t slope = values_slope(values, *site, root);
        enum op op = values->kernel->code.items[*site].op;
        if (slope && (op == OP_MULTIPLY || op == OP_MULTIPLY_ADD))
            return slope;
        EACH_SITE(other, values->readers, root)
            slope = values_slope(values, *other, root) == -slope ? 0 : slope;
        telling = telling ? telling : slope;
    }
    return telling;
}

static void tally_strays(struct function *function, const struct values *values, const bool *tallied, bool *derived[2])
{
    for (uint32_t site = 0; site < values->kernel->code.count; site++) {
        bool first = values_spread(values, site, derived[0]), second = values_spread(values, site, derived[1]);
        if ((first || second) && values->labels[site] && !tallied[site])
            tally_of(function, values->labels[site])->strays[build]++;
    }
}

static void tally_sites(struct function *function, const struct values *values)
{
    const struct kernel *kernel = values->kernel;
    bool *derived[2] = {arena_allocate(&arena, kernel->cell_count, 1), arena_allocate(&arena, kernel->cell_count, 1)};
    cell arguments[2] = {0}, inputs[MAX_INPUTS];
    bool *tallied = arena_allocate(&arena, kernel->code.count, sizeof *tallied);
    function->argument_count = 0;
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        struct operand result = instruction->results[0];
        if (instruction->op == OP_LOAD && instruction->flags & FLAG_ORDERED) {
            // An optimising compiler may load them in either order.
            unsigned bits = type_bits(instruction->type),
                     index = kernel->unoptimised ? function->argument_count % 2 : instruction->immediate != 0;
            function->argument_count++;
            function->type = bits == 64 ? TYPE_F64 : bits == 32 ? TYPE_F32 : TYPE_F16;
            derived[index][result.low] = derived[index][arguments[index] = bits == 64 ? result.high : result.low] =
                true;
            continue;
        }
        unsigned from = (unsigned)values_spread(values, site, derived[0]);
        from |= (unsigned)values_spread(values, site, derived[1]) << 1;
        if (!values->labels[site] || !(from || instruction->op == OP_MOVE))
            continue;
        struct tally *tally = tally_of(function, values->labels[site]);
        tally->counts[build]++;
        tallied[site] = true;
        tally->any_from |= from;
        for (unsigned i = 0; i < 2; i++)
            note_signs(function, values, site, i, arguments[i]);
        bool *seen = allocate(kernel->code.count, sizeof *seen);
        tally->leading[build] = count_coefficients(values, site, seen);
        free(seen);
        tally->position = build ? tally->position : site;
        tally->ancestors = build ? tally->ancestors : from;
        for (unsigned i = values_inputs(values, site, inputs); i--;)
            tally->reads |= (inputs[i] == arguments[0] ? 1U : 0) | (inputs[i] == arguments[1] ? 2U : 0);
    }
    tally_strays(function, values, tallied, derived);
    for (unsigned i = 0; i < 2; i++)
        if (arguments[i] && !function->slopes[i])
            function->slopes[i] = telling_slope(values, arguments[i]);
}

// Stands in for the engine's pass, and so sees each kernel just as that would.
void find_routines(struct kernel *kernel)
{
    struct function **function = (struct function **)table_at(&functions, hash_text(kernel->name));
    *function = *function ? *function : arena_allocate(&arena, 1, sizeof **function);
    (*function)->name = arena_text(&arena, strchr(kernel->name, '_') + 1);
    struct values values;
    values_build(&values, kernel);
    (*function)->builds = build + 1;
    families[family] = (struct routine_family){kernel->architecture, kernel->release};
    tally_sites(*function, &values);
    values_release(&values);
}

// 0 for NULL.
static unsigned extreme_count(const struct function *function, const struct tally *tally, bool most)
{
    unsigned count = tally ? tally->counts[0] : 0;
    for (unsigned i = 0; tally && i < function->builds; i++)
        count = most ? MAX(count, tally->counts[i] + tally->strays[i]) : MIN(count, tally->counts[i]);
    return count;
}

static label key_of(const struct function *function)
{
    uint64_t best = 0;
    label key = 0;
    TABLE_EACH(entry, function->tallies) {
        const struct tally *tally = entry->value;
        uint64_t merit = (uint64_t)__builtin_popcount(tally->ancestors) << 8 | (entry->key / LABEL_CONSTANT) << 4 |
                         (extreme_count(function, tally, true) == 1);
        merit = merit << 32 | tally->position;
        if (extreme_count(function, tally, false) && entry->key & LABEL_CONSTANT && merit > best) {
            best = merit;
            key = (label)entry->key;
        }
    }
    return key;
}

static void print_character(int *column, char character)
{
    if (*column >= LINE_COLUMNS - (int)strlen("\"},"))
        *column = printf("\"\n     \"") - (int)strlen("\"\n");
    *column += printf("%c", character);
}

static void print_marks(int *column, enum label_mark mark, unsigned count)
{
    while (count--)
        print_character(column, (char)mark);
}

static void print_labels(const struct function *function, int column)
{
    bool two = function->argument_count == 2;
    TABLE_EACH(entry, function->tallies) {
        const struct tally *tally = entry->value;
        unsigned least = extreme_count(function, tally, false), counted = MAX(least, 1);
        for (unsigned digit = 0; digit < LABEL_DIGITS; digit++)
            print_character(&column, label_digits[entry->key >> 6 * digit & 63]);
        print_marks(&column, MARK_ALWAYS, counted - 1);
        print_marks(&column, MARK_MAY, extreme_count(function, tally, true) - counted);
        print_marks(&column, MARK_NOT_ALWAYS, !least);
        print_marks(&column, MARK_READS_FIRST, tally->reads & 1);
        print_marks(&column, MARK_READS_SECOND, two && tally->reads & 2);
        print_marks(&column, MARK_ONLY_FIRST, two && tally->any_from == 1);
        print_marks(&column, MARK_ONLY_SECOND, two && tally->any_from == 2);
    }
}

static void print_row(const struct function *function)
{
    const char *type = function->type == TYPE_F64 ? "F64" : function->type == TYPE_F32 ? "F32" : "F16";
    const struct tally *key = table_get(&function->tallies, key_of(function));
    unsigned leading = key->leading[0];
    for (unsigned i = 1; i < function->builds; i++)
        leading = MIN(leading, key->leading[i]);
    print_labels(function, printf("    {\"%s\", TYPE_%s, %u, %#x, %u, {%d, %d}, %u, %#x, \"", function->name, type,
                                  function->argument_count, key_of(function), leading, function->slopes[0],
                                  function->slopes[1], function->negates, function->families));
    puts("\"},");
}

static bool allows(const struct function *row, const struct function *function)
{
    bool all = !strcmp(row->name, function->name) && !memcmp(row->slopes, function->slopes, sizeof row->slopes);
    TABLE_EACH(entry, function->tallies) {
        const struct tally *own = entry->value, *allowed = table_get(&row->tallies, entry->key);
        all &= allowed && extreme_count(function, own, true) <= extreme_count(row, allowed, true) &&
               !(own->reads & ~allowed->reads);
    }
    TABLE_EACH(entry, row->tallies)
        all &= extreme_count(row, entry->value, false) <=
               extreme_count(function, table_get(&function->tallies, entry->key), false);
    return all;
}

static void end_family(void)
{
    TABLE_EACH(entry, functions) {
        struct function *chosen = entry->value;
        LIST_EACH(row, rows)
            chosen = chosen == entry->value && allows(*row, entry->value) ? *row : chosen;
        if (chosen == entry->value && key_of(chosen))
            LIST_ADD(rows, chosen);
        chosen->families |= 1U << family;
    }
    table_release(&functions);
    build = 0;
    family++;
}

static void print_table(const char *name)
{
    puts("// Generated by `make routine-table`. Do not edit.\n#include \"kernel/math/table.h\"\n\n"
         "// clang-format off\nstatic const struct routine_shape rows[] = {");
    LIST_EACH(row, rows)
        print_row(*row);
    printf("    {0}};\n\nconst struct routine_table %s = {rows, {\n", name);
    for (unsigned i = 0; i < family; i++)
        printf("    {%u, %u},\n", families[i].architecture, families[i].release);
    puts("}};");
}

int main(int argc, char **argv)
{
    for (int i = 2; i < argc && build < MAX_BUILDS && family < MAX_FAMILIES; i++) {
        struct code_file file;
        code_file_open(&file, argv[i]);
        LIST_EACH(name, file.names)
            kernel_free(code_file_kernel(&file, *name));
        code_file_close(&file);
        build++;
        if (i + 1 == argc) {
            end_family();
            print_table(argv[1]);
            return 0;
        }
        if (!strcmp(argv[i + 1], "+")) {
            end_family();
            i++;
        }
    }
    fprintf(stderr, "usage: derive TABLE FILE... [+ FILE...]...   with at most %d families of %d files\n", MAX_FAMILIES,
            MAX_BUILDS);
    return 2;
}
