// The steps from a kernel to its scout's text.
#include "kernel/target/target.h"
#include "scout/plan.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_SCOUTED_SITES = 1 << 16, MAX_COPIED_BYTES = 1 << 16, REGISTER_FILE = 1 << 16, MAX_REGISTERS = 255 };
enum { STOP_FLAG_BYTES = 8 }; // a word, and room to align it

const char scout_awaits_agreement[] = "no replay of its machine code has yet agreed with this GPU";

const char *obstacle_of(const struct kernel *kernel)
{
    if (kernel->has_textures)
        return "it uses textures or surfaces";
    if (kernel->has_exact_products)
        return "it uses tensor cores, and a screen would take many times as long";
    if (kernel->code.count > MAX_SCOUTED_SITES)
        return "it is too large to analyse";
    if (kernel->cluster[0] * kernel->cluster[1] * kernel->cluster[2] > 1)
        return "it runs in thread block clusters";
    if (kernel_is_asynchronous(kernel))
        return "it uses wgmma, bulk copies, mbarriers or a cluster's barrier";
    LIST_EACH(instruction, kernel->code) {
        if (instruction->op == OP_STOP && instruction->mode != STOP_TRAP)
            return "replay does not know all its instructions";
        if (instruction->op == OP_JUMP || (instruction->op == OP_BRANCH && instruction->mode == BRANCH_CALL))
            return "it makes recursive or indirect calls";
    }
    return NULL;
}

static const char *place_variables(struct scout_plan *plan)
{
    const struct kernel *kernel = plan->kernel;
    unsigned located = 0;
    bool *seen = arena_allocate(&plan->arena, kernel->symbols.count, sizeof *seen);
    plan->symbol_slots = arena_allocate(&plan->arena, kernel->symbols.count, 1);
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        int64_t index = kernel->code.items[site].immediate;
        if (!plan->live[site] || kernel->code.items[site].op != OP_SYMBOL || seen[index])
            continue;
        seen[index] = true;
        const struct symbol *symbol = &kernel->symbols.items[index];
        uint64_t address = symbol->entry == NO_SITE ? plan->request->locate(plan->request->context, symbol->name) : 0;
        if (address ? located == SCOUT_SYMBOLS
                    : !symbol->initial || symbol->relocation_count || symbol->size > MAX_COPIED_BYTES)
            return "it uses variables that cannot be handed to a screen";
        if (address) {
            plan->scout.symbols[located] = address;
            plan->symbol_slots[index] = (uint8_t)++located;
            continue;
        }
        fprintf(plan->out, ".global .align 16 .b8 variable%" PRId64 "[%" PRIu64 "] = {", index, symbol->size);
        for (uint64_t i = 0; i < symbol->size; i++)
            fprintf(plan->out, "%s%u", i ? "," : "", symbol->initial[i]);
        put(plan, "}");
    }
    return NULL;
}

static const char *size_memory(struct scout_plan *plan)
{
    const struct kernel *kernel = plan->kernel;
    LIST_EACH(constant, kernel->constants)
        if (constant->bits == WINDOW_PARAMETER)
            return "it takes the address of an argument";
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *access = &kernel->code.items[site];
        bool used = plan->live[site] && (op_facts[access->op].class == CLASS_MEMORY || access->op == OP_SPECIAL);
        if ((used && access->space == SPACE_LOCAL && !kernel->local_size) ||
            (kernel->stack_may_grow && !plan->request->keeps_stores))
            return "the size of its stack is not known";
        if (used && (access->op == OP_SPECIAL ? access->mode == SPECIAL_DYNAMIC_SHARED_SIZE
                                              : access->space == SPACE_SHARED || access->space == SPACE_GENERIC))
            plan->scout.shared_size = kernel->shared_size;
    }
    plan->scout.shared_size += plan->stops_together ? STOP_FLAG_BYTES : 0;
    return NULL;
}

static void write_entry(struct scout_plan *plan)
{
    const struct kernel *kernel = plan->kernel;
    const struct scout_request *request = plan->request;
    unsigned registers = REGISTER_FILE / ((request->block_threads + 127) / 128 * 128) / 8 * 8;
    put(plan, ".extern .shared .align 1024 .b8 tile[];\n.global .u32 finished[%d] = {0}", SCOUT_MAILBOXES);
    fprintf(plan->out,
            ".visible .entry %s(.param .align 16 .b8 arguments[%u], .param .align 8 .b8 orders[%zu])\n.maxnreg %u\n{\n",
            SCOUT_NAME, scout_orders_offset(request->parameters_size), sizeof(struct scout_orders),
            MIN(registers, MAX_REGISTERS));
    put(plan, ".local .align 16 .b8 frame[%u]", MAX(kernel->local_size, 1));
    put(plan,
        ".reg .b32 %%v<%u>, %%e<4>, %%flags<%d>, %%shared_base;\n.reg .b64 %%shared_window, %%local_window;\n.reg "
        ".pred %%p, "
        "%%q, %%guard",
        kernel->cell_count, SCOUT_WORDS);
    for (unsigned bits = 16; bits <= 64; bits *= 2)
        for (const char *letter = "abcdrtx"; *letter; letter++)
            put(plan, ".reg .b%u %%%c%u", bits, *letter, bits);
    put(plan, "mov.u32 %%shared_base, tile;\ncvta.shared.u64 %%shared_window, tile;\ncvta.local.u64 %%local_window, "
              "frame;\nmov.b32 %%v0, 0");
    LIST_EACH(constant, kernel->constants)
        put(plan, "mov.b32 %%v%u, %u", constant->cell, constant->bits);
    put(plan, ".reg .b64 %%kept<%d>, %%kept_at<%d>", MAX_READ_BACKS, MAX_READ_BACKS);
    for (unsigned i = 0; i < request->read_back_count; i++)
        put(plan, "mov.b64 %%kept_at%u, 0", i);
    for (unsigned word = 0; word < SCOUT_WORDS; word++)
        put(plan, "mov.b32 %%flags%u, 0", word);
    put(plan, ".reg .b32 %%trail, %%turn;\nmov.b32 %%trail, 0;\nmov.b32 %%turn, 1");
    write_spans_entry(plan);
    if (plan->scout.may_stop)
        write_guard_entry(plan);
    put(plan, "bra site%u", kernel->entry);
}

static void write_comparison(struct scout_plan *plan, const struct instruction *instruction)
{
    static const char *const relations[] = {NULL,  "lt",  "eq",  "le",  "gt",  "ne",  "ge",  "num",
                                            "nan", "ltu", "equ", "leu", "gtu", "neu", "geu", NULL};
    enum type type = instruction->source_type;
    unsigned bits = scratch_bits(type), always = type_is_float(type) ? 15 : 7, mode = instruction->mode & always;
    if (!mode || mode == always) {
        put(plan, "mov.b32 %%r32, %d", mode != 0);
        return;
    }
    if (type_is_float(type))
        fprintf(plan->out, "setp.%s%s.%s", relations[mode], instruction->flags & FLAG_FLUSH ? ".ftz" : "",
                type_facts[type].ptx_name);
    else
        fprintf(plan->out, "setp.%s.%c%u", relations[mode], type_facts[type].is_signed ? 's' : 'u', bits);
    put(plan, " %%p, %%a%u, %%b%u;\nselp.u32 %%r32, 1, 0, %%p", bits, bits);
}

static bool write_pure(struct scout_plan *plan, const struct instruction *instruction)
{
    enum type to = instruction->type, from = instruction->source_type;
    unsigned bits = scratch_bits(to);
    bool has_fp8 = (type_is_float(to) && type_bits(to) < 16) || (type_is_float(from) && type_bits(from) < 16);
    if (has_fp8 && !op_has(instruction->op, IS_COPY))
        return false;
    for (unsigned i = 0; i < op_facts[instruction->op].source_count; i++)
        read_operand(plan, (char)('a' + i), instruction->sources[i], instruction_source_type(instruction, i));
    if (instruction->op == OP_MOVE)
        read_operand(plan, 'r', instruction->sources[0], to);
    else if (instruction->op == OP_SELECT)
        put(plan, "setp.ne.u32 %%p, %%c32, 0;\nselp.b%u %%r%u, %%a%u, %%b%u, %%p", bits, bits, bits, bits);
    else if (instruction->op == OP_COMPARE)
        write_comparison(plan, instruction);
    else if (!(type_is_float(to) || type_is_float(from) ? write_float : write_integer)(plan, instruction))
        return false;
    write_operand(plan, instruction->results[0], to);
    return true;
}

// The site's tests are those from `tests` on that name it.
static bool write_site(struct scout_plan *plan, uint32_t site, const struct test *tests, const struct test *end)
{
    const struct instruction *instruction = &plan->kernel->code.items[site];
    enum op op = instruction->op;
    const char *negation = instruction->guard_negated ? "!" : "";
    if (instruction->guard)
        read_predicate(plan, "%guard", instruction->guard);
    if (op == OP_STOP && plan->stops_together) {
        put(plan, instruction->guard ? "mov.pred %%p, %%guard" : "setp.eq.u32 %%p, %%v0, 0");
        if (instruction->guard && instruction->guard_negated)
            put(plan, "not.pred %%p, %%p");
        write_stop(plan);
        return true;
    }
    if (plan->request->births && op == OP_BRANCH && instruction->immediate <= site &&
        !plan->kernel->sites.items[site].routine)
        put(plan, "mul.lo.u32 %%turn, %%turn, %u", odd_factor(site));
    if (op == OP_BRANCH || op == OP_EXIT || op == OP_STOP) {
        put(plan, "%s%s%sbra site%" PRId64, instruction->guard ? "@" : "", instruction->guard ? negation : "",
            instruction->guard ? "%guard " : "",
            op == OP_BRANCH ? instruction->immediate : (int64_t)plan->kernel->code.count);
        return true;
    }
    if (instruction->guard)
        put(plan, "@%s%%guard bra past%u", instruction->guard_negated ? "" : "!", site);
    for (const struct test *test = tests; test < end; test++)
        if (test->source != RESULT_SOURCE)
            write_test(plan, test);
    if (plan->checks[site])
        write_check(plan, site);
    if (plan->spans[site])
        write_span(plan, site);
    write_staleness_test(plan, site);
    write_handover(plan, site);
    if (plan->live[site] && !(op_facts[op].class == CLASS_PURE ? write_pure : write_machine)(plan, instruction))
        return false;
    for (const struct test *test = tests; test < end; test++)
        if (test->source == RESULT_SOURCE)
            write_test(plan, test);
    if (plan->stops_together && plan->live[site] && is_meeting(instruction))
        write_stop_with_others(plan);
    if (instruction->guard)
        fprintf(plan->out, "past%u:\n", site);
    return true;
}

static const char *write_body(struct scout_plan *plan)
{
    const struct kernel *kernel = plan->kernel;
    size_t next = 0;
    write_entry(plan);
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        size_t first = next;
        while (next < plan->tests.count && plan->tests.items[next].site == site)
            next++;
        if (kernel->sites.items[site].leads || site == kernel->entry)
            fprintf(plan->out, "site%u:\n", site);
        if ((plan->live[site] || first < next || plan->checks[site] || plan->spans[site] || hands_over(plan, site)) &&
            !write_site(plan, site, plan->tests.items + first, plan->tests.items + next))
            return "one of its instructions cannot be written as PTX";
    }
    fprintf(plan->out, "site%zu:\n", kernel->code.count);
    write_report(plan);
    fputs("}\n", plan->out);
    return NULL;
}

static const char *write_text(struct scout_plan *plan)
{
    size_t size;
    plan->out = open_memstream(&plan->scout.text, &size);
    fprintf(plan->out, ".version 8.1\n.target sm_%u\n.address_size 64\n",
            target_of(plan->request->architecture).scout_architecture);
    const char *refusal = place_variables(plan);
    refusal = refusal ? refusal : write_body(plan);
    fclose(plan->out);
    return refusal;
}

static const char *make_scout(struct scout_plan *plan)
{
    const char *refusal = obstacle_of(plan->kernel);
    refusal = refusal ? refusal : find_edges(plan);
    if (refusal)
        return refusal;
    choose_tests(plan);
    if (!plan->tests.count && !plan->request->keeps_stores)
        return NULL;
    size_t sites = plan->kernel->code.count;
    plan->live = arena_allocate(&plan->arena, sites, sizeof *plan->live);
    plan->checks = arena_allocate(&plan->arena, sites, sizeof *plan->checks);
    plan->reaches_global = arena_allocate(&plan->arena, sites, sizeof *plan->reaches_global);
    plan->order = arena_allocate(&plan->arena, sites + 1, 1);
    plan->spans = arena_allocate(&plan->arena, sites, 1);
    find_live_sites(plan);
    refusal = plan->request->keeps_stores ? NULL : check_safety(plan);
    if (!refusal && plan->request->reads_own_stores && plan->scout.may_stop)
        return "it may steer by what it has stored";
    refusal = refusal ? refusal : size_memory(plan);
    if (!refusal && !plan->request->keeps_stores)
        plan->scout.hindsight = find_hindsight(plan);
    return refusal ? refusal : write_text(plan);
}

static struct scout_plan attempt(const struct scout_request *request, bool always_stale)
{
    struct scout_plan plan = {.request = request, .kernel = request->kernel, .always_stale = always_stale};
    plan.scout.refusal = request->refusal ? request->refusal : make_scout(&plan);
    if (plan.scout.refusal) {
        free(plan.scout.text);
        plan.scout.text = NULL;
    }
    free(plan.edges.items);
    free(plan.tests.items);
    arena_release(&plan.arena);
    return (struct scout_plan){.scout = plan.scout, .span_count = plan.span_count};
}

// A span needs its store's address, which a scout may not be able to compute. It can still see much without.
struct scout scout_write(const struct scout_request *request)
{
    struct scout_plan plan = attempt(request, request->reads_own_stores);
    return plan.scout.refusal && plan.span_count ? attempt(request, true).scout : plan.scout;
}
