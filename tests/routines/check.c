// Holds the recognition of math functions to the line table of among.cu, which the recogniser never looks at.
#include "ieee/format.h"
#include "replay/shadow/observer.h"
#include "tests/support/code_file.h"
#include "tests/support/host.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CALL_LINE = 1000 };

// Every call of these must be recognised to the instruction. Of the others, docs/arithmetic.md allows a share to end
// an instruction early or late, to lose an argument's sign, or to be missed.
static const char common[] = " expf exp10f logf log2f log10f log1pf sinf cosf tanf tanhf erff exp ";
enum { EXACT_PERCENT = 95, EXACT_PERCENT_UNOPTIMISED = 90 };
// An argument's sign leaves no trace in these.
static const char even[] = " cosh coshf hypot hypotf rhypot rhypotf j0 j0f cyl_bessel_i0 cyl_bessel_i0f ";
// Nor does their order in these.
static const char symmetric[] = " hypot hypotf rhypot rhypotf ";

static bool is_listed(const char *list, const char *function)
{
    char word[64];
    snprintf(word, sizeof word, " %s ", function);
    return strstr(list, word);
}

// Whether the site could be blamed for something, were it the program's.
static bool can_be_blamed(const struct kernel *kernel, const struct instruction *instruction)
{
    uint64_t bits;
    enum op op = instruction->op;
    if (op == OP_MOVE || op == OP_SELECT) {
        enum type type = type_bits(instruction->type) == 64 ? TYPE_F64 : TYPE_F32;
        return op == OP_SELECT && kernel_constant(kernel, instruction->sources[0], &bits) &&
               format_is_infinite(type, bits);
    }
    return op_facts[op].class == CLASS_PURE && op != OP_NEGATE && op != OP_ABSOLUTE &&
           (type_is_float(instruction->type) || type_is_float(instruction->source_type));
}

static bool has_line_of_call(const struct site *site)
{
    return site->location.line >= FIRST_CALL_LINE ||
           (site->location.file && strstr(site->location.file, "functions.cuh"));
}

// The assembler sometimes leaves out the line after a call. The store then has the call's line, and so do the sum and
// the product before it.
static bool is_mislabelled(const struct kernel *kernel, size_t index)
{
    enum { AFTER_FOLDED_CALL = 2 };
    for (size_t later = 0; *kernel->name == 'f' && ++index < kernel->code.count && later < AFTER_FOLDED_CALL;) {
        const struct instruction *instruction = &kernel->code.items[index];
        if (instruction->op == OP_STORE && instruction->space == SPACE_GLOBAL)
            return has_line_of_call(&kernel->sites.items[index]);
        later += can_be_blamed(kernel, instruction);
    }
    return false;
}

static const char *fault_at(const struct kernel *kernel, size_t index)
{
    const struct site *site = &kernel->sites.items[index];
    const struct instruction *instruction = &kernel->code.items[index];
    bool in_call = has_line_of_call(site) && !(kernel->machine_code && is_mislabelled(kernel, index));
    if (!can_be_blamed(kernel, instruction) || in_call == (site->routine != 0))
        return NULL;
    if (in_call)
        return "leaves out";
    // The assembler gives some of a call's first sites the line before. The program has no test for equality.
    bool orders = !(instruction->mode & RELATION_LESS) != !(instruction->mode & RELATION_GREATER);
    return instruction->op == OP_MULTIPLY_ADD || (instruction->op == OP_COMPARE && !orders) ? NULL : "takes in";
}

struct witness {
    struct observer observer;
    const struct routine *routine;
    double seen[2];
};

static bool enter(struct observer *observer, void *state, uint32_t site, const uint32_t running[MAX_WARPS])
{
    (void)observer, (void)state, (void)site, (void)running;
    return true;
}

static void see(struct observer *observer, void *state, struct lane_step *step)
{
    (void)observer;
    struct witness *witness = state;
    for (unsigned i = 0; i < witness->routine->argument_count; i++)
        if (step->where.site == witness->routine->arguments[i].site)
            witness->seen[i] =
                number_value(witness->routine->type, step->sources[witness->routine->arguments[i].source]);
}

// Replays a kernel with one call, and compares what its routine reads with what the source passes.
static bool sees_arguments(struct kernel *kernel)
{
    static const double values[] = {-1.5, 0.5, 2, 3, 4}, folded[] = {-0.75, 1.5}, guarded[] = {1.5, 0.5};
    const double *passed = *kernel->name == 'f' ? folded : guarded;
    struct witness witness = {{.enter = enter, .step = see, .steps_left = UINT64_MAX}, kernel->routines.items, {0}};
    LIST_EACH(routine, kernel->routines)
        witness.routine = strcmp(routine->name, strchr(kernel->name, '_') + 1) ? witness.routine : routine;
    enum type type = witness.routine->type;
    uint8_t input[sizeof(uint64_t) * COUNT_OF(values)] = {0};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        memcpy(input + i * type_size(type), &(uint64_t){number_from(type, values[i])}, type_size(type));
    struct host host;
    struct replay replay;
    host_open_kernel(&host, kernel,
                     &(struct gpu_launch){.blocks = 1, .threads = 1, .input = input, .input_size = sizeof input});
    struct replay_request request = host_request(&host);
    request.observer = &witness.observer;
    replay_run(&request, &replay);
    replay_release(&replay);
    host.kernel = NULL;
    host_close(&host);
    if (is_listed(symmetric, witness.routine->name) && fabs(witness.seen[0]) == fabs(passed[1]))
        memcpy(witness.seen, (double[]){witness.seen[1], witness.seen[0]}, sizeof witness.seen);
    bool same = true;
    for (unsigned i = 0; i < witness.routine->argument_count && i < 2; i++)
        same &=
            witness.seen[i] == passed[i] || (witness.seen[i] == -passed[i] && is_listed(even, witness.routine->name));
    return same;
}

// NULL when every call is recognised exactly.
static const char *flaw_of(struct kernel *kernel, const char *function)
{
    size_t calls = strncmp(kernel->name, "several", strlen("several")) ? 1 : 3, found = 0;
    LIST_EACH(routine, kernel->routines)
        found += !strcmp(routine->name, function);
    if (found != calls)
        return arena_format(&kernel->arena, "found %zu of %zu calls", found, calls);
    for (size_t site = 0; site < kernel->code.count; site++)
        if (fault_at(kernel, site))
            return arena_format(&kernel->arena, "the call %s %.*s", fault_at(kernel, site),
                                (int)kernel->sites.items[site].text_size, kernel->sites.items[site].text);
    return calls > 1 || sees_arguments(kernel) ? NULL : "the call sees other arguments than were passed";
}

static bool check_file(const char *path, bool lists_all)
{
    struct code_file file;
    size_t exact = 0;
    bool passed = true, unoptimised = false;
    code_file_open(&file, path);
    LIST_EACH(name, file.names) {
        struct kernel *kernel = code_file_kernel(&file, *name);
        const char *function = strchr(*name, '_') + 1, *flaw = flaw_of(kernel, function);
        exact += !flaw;
        unoptimised |= kernel->unoptimised;
        passed &= !flaw || !is_listed(common, function);
        if (flaw && (lists_all || is_listed(common, function)))
            printf("%s: %s: %s\n", path, *name, flaw);
        kernel_free(kernel);
    }
    printf("routines: each call is exactly one site in %zu of the %zu kernels of %s\n", exact, file.names.count, path);
    passed &= exact && 100 * exact >= (unoptimised ? EXACT_PERCENT_UNOPTIMISED : EXACT_PERCENT) * file.names.count;
    code_file_close(&file);
    return passed;
}

// With --all first, it lists every flaw.
int main(int argc, char **argv)
{
    bool lists_all = argc > 1 && !strcmp(argv[1], "--all"), passed = argc > 1 + lists_all;
    for (int i = 1 + lists_all; i < argc; i++)
        passed &= check_file(argv[i], lists_all);
    return !passed;
}
