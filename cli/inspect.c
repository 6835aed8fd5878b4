// `fpwatch inspect`: each kernel of a file, and whether it can be replayed.
#include "cli/commands.h"
#include "kernel/image/containers.h"
#include "kernel/program.h"
#include "report/words.h"

#include <getopt.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

struct row {
    const char *name, *code, *reason; // no reason: it can be replayed
    unsigned architecture;
};

struct inspection {
    LIST(struct row) rows;
    LIST(struct reason) obstacles; // `launches` counts kernels
    size_t replayable;
    struct arena arena;
};

static const char *add_ptx_kernels(struct inspection *inspection, const code_list *group, struct table *listed)
{
    unsigned architecture = 0;
    LIST_EACH(code, *group)
        if (code->kind == CODE_PTX)
            architecture = MAX(architecture, code->architecture);
    struct program *program = program_open(group->items, group->count);
    for (size_t i = 0; i < program_kernel_count(program); i++) {
        const char *name = arena_text(&inspection->arena, program_kernel_name(program, i));
        struct kernel *kernel = program_kernel(program, name);
        LIST_ADD(inspection->rows,
                 (struct row){name, "ptx", arena_text(&inspection->arena, kernel_obstacle(kernel)), architecture});
        *table_at(listed, hash_text(name)) = listed;
        kernel_free(kernel);
    }
    const char *problem = arena_text(&inspection->arena, program_problem(program));
    program_close(program);
    return problem;
}

static const char *add_machine_kernels(struct inspection *inspection, const struct code *cubin, struct table *listed)
{
    name_list names = {0};
    const char *problem = cubin_kernel_names(&inspection->arena, cubin, &names);
    struct program *program = NULL;
    LIST_EACH(name, names) {
        if (table_get(listed, hash_text(*name)))
            continue;
        if (!program)
            program_disassemble(program = program_open(cubin, 1));
        struct kernel *kernel = program_machine_kernel(program, *name, NULL);
        const char *reason = kernel ? kernel_obstacle(kernel) : "the cubin has no code for it";
        LIST_ADD(inspection->rows,
                 (struct row){*name, "sass", arena_text(&inspection->arena, reason), cubin->architecture});
        *table_at(listed, hash_text(*name)) = listed;
        kernel_free(kernel);
    }
    program_close(program);
    free(names.items);
    return problem;
}

// A program built with -rdc holds its kernels twice: as PTX in its objects, and as machine code once linked.
static const char *add_kernels(struct inspection *inspection, struct image file)
{
    code_groups groups = {0};
    struct table listed = {0};
    const char *problem = image_find_groups(&inspection->arena, file.bytes, file.size, 0, &groups);
    LIST_EACH(group, groups) {
        bool has_own_ptx = false;
        LIST_EACH(code, *group)
            has_own_ptx |=
                code->kind == CODE_PTX && (!code->from_cubin || !groups.items[0].count || group == groups.items);
        if (!problem && has_own_ptx)
            problem = add_ptx_kernels(inspection, group, &listed);
    }
    LIST_EACH(group, groups)
        LIST_EACH(code, *group)
            if (!problem && code->kind == CODE_SASS)
                problem = add_machine_kernels(inspection, code, &listed);
    table_release(&listed);
    code_groups_release(&groups);
    return problem;
}

static int commonest_first(const void *first, const void *second)
{
    const struct reason *a = first, *b = second;
    return a->launches == b->launches ? strcmp(a->text, b->text) : a->launches > b->launches ? -1 : 1;
}

static void tally(struct inspection *inspection)
{
    struct table sums = {0};
    LIST_EACH(row, inspection->rows) {
        inspection->replayable += !row->reason;
        if (!row->reason)
            continue;
        void **slot = table_at(&sums, hash_text(row->reason));
        struct reason *sum = *slot = *slot ? *slot : arena_allocate(&inspection->arena, 1, sizeof *sum);
        *sum = (struct reason){row->reason, sum->launches + 1};
    }
    TABLE_EACH(sum, sums)
        LIST_ADD(inspection->obstacles, *(const struct reason *)sum->value);
    if (inspection->obstacles.count)
        qsort(inspection->obstacles.items, inspection->obstacles.count, sizeof(struct reason), commonest_first);
    table_release(&sums);
}

static void print_text(struct inspection *inspection)
{
    struct arena *arena = &inspection->arena;
    LIST_EACH(row, inspection->rows) {
        print_line("%-3s  %-4s sm_%-3u %s", row->reason ? "no" : "yes", row->code, row->architecture,
                   short_name(arena, row->name));
        if (row->reason)
            print_line("     %s", row->reason);
    }
    print_line("%zu of %s can be replayed.%s", inspection->replayable,
               counted(arena, inspection->rows.count, "kernel", "kernels"),
               inspection->obstacles.count ? " What stops the rest:" : "");
    LIST_EACH(obstacle, inspection->obstacles)
        print_line("%7llu  %s", (unsigned long long)obstacle->launches, obstacle->text);
}

static void print_json(struct inspection *inspection)
{
    struct arena *arena = &inspection->arena;
    json_t *kernels = json_array(), *obstacles = json_array();
    LIST_EACH(row, inspection->rows)
        json_array_append_new(kernels, json_pack("{ss ss ss sI sb ss?}", "name", printable(arena, row->name),
                                                 "demangled", printable(arena, demangled(arena, row->name)), "code",
                                                 row->code, "architecture", (json_int_t)row->architecture, "replayable",
                                                 !row->reason, "reason", printable(arena, row->reason)));
    LIST_EACH(obstacle, inspection->obstacles)
        json_array_append_new(obstacles, json_pack("{ss sI}", "reason", printable(arena, obstacle->text), "kernels",
                                                   (json_int_t)obstacle->launches));
    json_t *root = json_pack("{so so}", "kernels", kernels, "obstacles", obstacles);
    json_dumpf(root, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(root);
}

int inspect_command(int argc, char **argv)
{
    static const struct option flags[] = {{"json", no_argument, NULL, 'j'}, {0}};
    bool json = false;
    for (int flag; (flag = getopt_long(argc, argv, ":", flags, NULL)) != -1; json = true)
        if (flag != 'j')
            return complain_about_flag(flag, argv);
    if (argc - optind != 1)
        return complain("inspect: name one file");

    struct inspection inspection = {0};
    struct image file;
    const char *problem = map_file(argv[optind], &file);
    if (!problem)
        problem = add_kernels(&inspection, file);
    tally(&inspection);
    if (problem)
        complain("cannot inspect %s: %s", argv[optind], problem);
    else
        (json ? print_json : print_text)(&inspection);
    free(inspection.rows.items);
    free(inspection.obstacles.items);
    arena_release(&inspection.arena);
    unmap_file(file);
    return problem ? STATUS_REFUSED : STATUS_OK;
}
