// `fpwatch inspect`: each kernel of a file, and whether it can be replayed.
#include "cli/commands.h"
#include "kernel/image/containers.h"
#include "kernel/program.h"
#include "kernel/target/target.h"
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
    unsigned architecture; // of the GPU whose code is wanted; 0 for the newest code
    unsigned sample;       // one kernel in this many is looked at
    LIST(struct row) rows;
    LIST(struct reason) obstacles; // `launches` counts kernels
    LIST(struct named_kernel) waiting;
    unsigned waiting_architecture;
    size_t replayable;
    struct arena arena;
};

static bool is_wanted(const struct inspection *inspection, const char *name)
{
    return hash_text(name) % inspection->sample == 0;
}

static const char *add_ptx_kernels(struct inspection *inspection, const code_list *group, struct table *listed)
{
    unsigned architecture = 0;
    LIST_EACH(code, *group)
        if (code->kind == CODE_PTX)
            architecture = MAX(architecture, code->architecture);
    struct program *program = program_open(group->items, group->count);
    for (size_t i = 0; i < program_kernel_count(program); i++) {
        const char *name = arena_text(&inspection->arena, program_kernel_name(program, i));
        if (!is_wanted(inspection, name))
            continue;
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

static void add_waiting_kernels(struct inspection *inspection)
{
    const struct named_kernel *waiting = inspection->waiting.items;
    size_t count = inspection->waiting.count;
    program_disassemble_some(waiting, count);
    for (size_t i = 0; i < count; i++) {
        struct kernel *kernel = program_machine_kernel(waiting[i].program, waiting[i].name, NULL);
        const char *reason = kernel ? kernel_obstacle(kernel) : "the cubin has no code for it";
        LIST_ADD(inspection->rows, (struct row){waiting[i].name, "sass", arena_text(&inspection->arena, reason),
                                                inspection->waiting_architecture});
        kernel_free(kernel);
        if (i + 1 == count || waiting[i + 1].program != waiting[i].program)
            program_close(waiting[i].program);
    }
    inspection->waiting.count = 0;
}

// nvdisasm is slow to start, so the kernels of several cubins wait for one run of it.
static const char *add_machine_kernels(struct inspection *inspection, const struct code *cubin, struct table *listed)
{
    enum { ENOUGH_KERNELS = 128 };
    if (inspection->waiting.count >= ENOUGH_KERNELS || inspection->waiting_architecture != cubin->architecture)
        add_waiting_kernels(inspection);
    inspection->waiting_architecture = cubin->architecture;
    name_list names = {0};
    const char *problem = cubin_kernel_names(&inspection->arena, cubin, &names);
    struct program *program = NULL;
    LIST_EACH(name, names) {
        if (table_get(listed, hash_text(*name)) || !is_wanted(inspection, *name))
            continue;
        program = program ? program : program_open(cubin, 1);
        LIST_ADD(inspection->waiting, (struct named_kernel){program, *name});
        *table_at(listed, hash_text(*name)) = listed;
    }
    free(names.items);
    return problem;
}

// A program built with -rdc holds its kernels twice: as PTX in its objects, and as machine code once linked.
static const char *add_kernels(struct inspection *inspection, struct image file)
{
    code_groups groups = {0};
    struct table listed = {0};
    const char *problem =
        image_find_groups(&inspection->arena, file.bytes, file.size, inspection->architecture, &groups);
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
    add_waiting_kernels(inspection);
    free(inspection->waiting.items);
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
    // PTX runs on any later GPU.
    unsigned architecture = inspection->architecture;
    LIST_EACH(row, inspection->rows)
        if (!architecture && strcmp(row->code, "ptx") != 0 && !row->reason && !target_of(row->architecture).confirmed)
            architecture = row->architecture;
    if (architecture && !target_of(architecture).confirmed)
        print_line("No sm_%u GPU has confirmed replay. A difference there makes a run incomplete, and is no finding.",
                   architecture);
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

static bool read_count(const char *text, unsigned *count)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    *count = (unsigned)number;
    return !*end && number && number <= INT32_MAX;
}

int inspect_command(int argc, char **argv)
{
    static const struct option flags[] = {{"json", no_argument, NULL, 'j'},
                                          {"architecture", required_argument, NULL, 'a'},
                                          {"sample", required_argument, NULL, 's'},
                                          {0}};
    struct inspection inspection = {.sample = 1};
    bool json = false;
    for (int flag; (flag = getopt_long(argc, argv, ":", flags, NULL)) != -1;) {
        json |= flag == 'j';
        if (flag == 'a' && !read_count(optarg + (strncmp(optarg, "sm_", 3) ? 0 : 3), &inspection.architecture))
            return complain("inspect: --architecture takes a name such as sm_80, not '%s'", optarg);
        if (flag == 's' && !read_count(optarg, &inspection.sample))
            return complain("inspect: --sample takes a number from 1, not '%s'", optarg);
        if (!strchr("jas", flag))
            return complain_about_flag(flag, argv);
    }
    if (argc - optind != 1)
        return complain("inspect: name one file");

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
