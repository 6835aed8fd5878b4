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
    bool polarities[2]; // that its reads of an argument have had: negative, positive
    bool ends, feeds_result;
    uint32_t position;  // of its last site in the first build
    unsigned ancestors; // the arguments that this site is computed from
    unsigned any_from;  // the same, for all its sites
};

struct function {
    const char *name;
    enum type type;
    unsigned argument_count;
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

// Those that are computed from an argument which `marked` has.
static unsigned count_coefficients(const struct values *values, uint32_t site, const bool *marked, bool *seen)
{
    unsigned count = marked[site] && values->labels[site] & LABEL_COEFFICIENT;
    seen[site] = true;
    EACH_INPUT(read, values, site)
        EACH_WRITER(writer, read->node)
            count += *writer < site && !seen[*writer] ? count_coefficients(values, *writer, marked, seen) : 0;
    return count;
}

// Through moves, and the packing of halves.
static void note_ends(struct function *function, const struct values *values, uint32_t site, unsigned source)
{
    for (unsigned half = 0; half < 2; half++)
        EACH_WRITER(writer, values_source(values, site, source, half)->node) {
            struct tally *tally = table_get(&function->tallies, values->labels[*writer]);
            if (tally)
                tally->ends = true;
            else if (*writer < site &&
                     (values_copies(values, *writer) || values->kernel->code.items[*writer].op == OP_PERMUTE))
                note_ends(function, values, *writer, 0);
        }
}

static void note_result(struct function *function, const struct values *values, uint32_t store)
{
    bool *seen = allocate(values->kernel->code.count, sizeof *seen);
    note_ends(function, values, store, 1);
    count_coefficients(values, store, values->varies, seen);
    for (uint32_t site = 0; site < store; site++) {
        struct tally *tally = seen[site] ? table_get(&function->tallies, values->labels[site]) : NULL;
        if (tally)
            tally->feeds_result = true;
    }
    free(seen);
}

struct arguments {
    cell cells[2];
    uint32_t loads[2];
    bool *derived[2]; // by site
};

static struct arguments find_arguments(struct function *function, const struct values *values)
{
    const struct kernel *kernel = values->kernel;
    struct arguments arguments = {
        .derived = {arena_allocate(&arena, kernel->code.count, 1), arena_allocate(&arena, kernel->code.count, 1)}};
    function->argument_count = 0;
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *load = &kernel->code.items[site];
        if (load->op != OP_LOAD || !(load->flags & FLAG_ORDERED))
            continue;
        // An optimising compiler may load them in either order.
        unsigned bits = type_bits(load->type),
                 index = kernel->unoptimised ? function->argument_count % 2 : load->immediate != 0;
        function->argument_count++;
        function->type = bits == 64 ? TYPE_F64 : bits == 32 ? TYPE_F32 : TYPE_F16;
        arguments.cells[index] = bits == 64 ? load->results[0].high : load->results[0].low;
        arguments.derived[index][arguments.loads[index] = site] = true;
    }
    // The second round takes values around loops.
    for (uint32_t step = 0; step < 2 * kernel->code.count; step++)
        for (unsigned i = 0, site = step % (uint32_t)kernel->code.count; i < 2; i++)
            arguments.derived[i][site] |= values_any_input(values, site, arguments.derived[i]);
    return arguments;
}

static void note_reads(struct tally *tally, const struct values *values, uint32_t site,
                       const struct arguments *arguments)
{
    EACH_INPUT(read, values, site)
        for (unsigned i = 0; i < 2; i++) {
            if (read->node->cell != arguments->cells[i] || read->node->writer_count != 1 ||
                *read->node->writers != arguments->loads[i])
                continue;
            int polarity = values_polarity(values, site, read->node);
            tally->reads |= 1U << i;
            tally->polarities[polarity > 0] |= polarity != 0;
        }
}

static void tally_sites(struct function *function, const struct values *values)
{
    const struct kernel *kernel = values->kernel;
    struct arguments arguments = find_arguments(function, values);
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        unsigned from = (unsigned)(arguments.derived[0][site] | arguments.derived[1][site] << 1);
        if (instruction->op == OP_STORE && instruction->flags & FLAG_ORDERED)
            note_result(function, values, site);
        if (!values->labels[site] || !(from || instruction->op == OP_MOVE))
            continue;
        struct tally *tally = tally_of(function, values->labels[site]);
        tally->counts[build]++;
        tally->any_from |= from;
        bool *seen = allocate(kernel->code.count, sizeof *seen);
        tally->leading[build] =
            count_coefficients(values, site, arguments.derived[function->argument_count == 2], seen);
        free(seen);
        tally->position = build ? tally->position : site;
        tally->ancestors = build ? tally->ancestors : from;
        note_reads(tally, values, site, &arguments);
    }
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
        count = most ? MAX(count, tally->counts[i]) : MIN(count, tally->counts[i]);
    return count;
}

static label key_of(const struct function *function)
{
    uint64_t best = 0;
    label key = 0;
    TABLE_EACH(entry, function->tallies) {
        const struct tally *tally = entry->value;
        uint64_t merit = (uint64_t)__builtin_popcount(tally->ancestors) << 8 | (entry->key / LABEL_CONSTANT) << 4 |
                         (unsigned)tally->feeds_result << 1 | (extreme_count(function, tally, true) == 1);
        merit = merit << 32 | tally->position;
        if (extreme_count(function, tally, false) && entry->key & LABEL_CONSTANT && tally->ancestors && merit > best) {
            best = merit;
            key = (label)entry->key;
        }
    }
    return key;
}

static int polarity_of(const struct tally *tally)
{
    return tally->polarities[1] - tally->polarities[0];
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
        print_marks(&column, tally->polarities[1] ? MARK_POSITIVE : MARK_NEGATIVE, polarity_of(tally) != 0);
        print_marks(&column, MARK_ENDS, tally->ends);
    }
}

static void print_row(const struct function *function)
{
    const char *type = function->type == TYPE_F64 ? "F64" : function->type == TYPE_F32 ? "F32" : "F16";
    const struct tally *key = table_get(&function->tallies, key_of(function));
    unsigned leading = key->leading[0];
    for (unsigned i = 1; i < function->builds; i++)
        leading = MIN(leading, key->leading[i]);
    print_labels(function, printf("    {\"%s\", TYPE_%s, %u, %#x, %u, %#x, \"", function->name, type,
                                  function->argument_count, key_of(function), leading, function->families));
    puts("\"},");
}

static bool allows(const struct function *row, const struct function *function)
{
    bool all = !strcmp(row->name, function->name);
    TABLE_EACH(entry, function->tallies) {
        const struct tally *own = entry->value, *allowed = table_get(&row->tallies, entry->key);
        all &= allowed && extreme_count(function, own, true) <= extreme_count(row, allowed, true) &&
               !(own->reads & ~allowed->reads) && own->ends <= allowed->ends &&
               (!own->reads || polarity_of(own) == polarity_of(allowed));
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
