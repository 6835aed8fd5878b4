// Where a scout looks. NaN and infinity survive +, * and fma, so they are tested only where they can vanish or leave.
#include "base/table.h"
#include "scout/plan.h"

struct chooser {
    struct scout_plan *plan;
    struct table flags;
    bool prints;
    bool *leaves_routine;
    uint8_t *seeded;
};

// The copies that unrolling makes of a line share their flags, as tests do when there are too many. The thread's
// trail still tells them apart.
static void add_test(struct chooser *chooser, uint32_t site, unsigned source, enum type type, enum test_class class)
{
    struct scout_plan *plan = chooser->plan;
    const struct instruction *instruction = &plan->kernel->code.items[site];
    struct location location = plan->kernel->sites.items[site].location;
    uint64_t bits;
    if (type_bits(type) < 16 ||
        (source < MAX_SOURCES && kernel_constant(plan->kernel, instruction->sources[source], &bits)))
        return;
    uint64_t place = location.file && location.line && !location.in_library
                         ? hash_pair(hash_text(location.file), location.line)
                         : site;
    unsigned **flag = (unsigned **)table_at(
        &chooser->flags, hash_pair(place, (uint64_t)instruction->op << 16 | (uint64_t)type << 8 | class));
    if (!*flag)
        *flag = arena_copy(&plan->arena, &(unsigned){(unsigned)(chooser->flags.entries.count - 1) % SCOUT_FLAGS},
                           sizeof **flag);
    LIST_ADD(plan->tests, (struct test){site, source, type, class, **flag});
}

static void test_specials(struct chooser *chooser, uint32_t site, unsigned source, enum type type)
{
    bool tells_apart = chooser->plan->request->births;
    add_test(chooser, site, source, type, tells_apart ? TEST_NAN : TEST_SPECIAL);
    if (tells_apart)
        add_test(chooser, site, source, type, TEST_INFINITY);
}

static bool comes_from(const struct scout_plan *plan, uint32_t site, unsigned source,
                       bool (*test)(const struct instruction *))
{
    EACH_EDGE(edge, plan, site)
        if (edge->source == source && test(&plan->kernel->code.items[edge->writer]))
            return true;
    return false;
}

static bool may_end_reduction(const struct instruction *writer)
{
    enum op op = writer->op;
    return op_has(op, IS_EXTREME | IS_COPY) || (op == OP_LOAD && writer->space == SPACE_SHARED);
}

static void choose_for_store(struct chooser *chooser, uint32_t site)
{
    const struct scout_plan *plan = chooser->plan;
    const struct instruction *store = &plan->kernel->code.items[site];
    enum type format = plan->kernel->sites.items[site].format;
    unsigned source = store->op == OP_ATOMIC && store->mode == ATOMIC_COMPARE_SWAP ? 2 : 1;
    // What printf is given passes through local memory.
    if (!type_is_float(format) ||
        !(may_be_global(store) || store->op == OP_ATOMIC || (chooser->prints && format == TYPE_F64)))
        return;
    test_specials(chooser, site, source, format);
    if (plan->request->sentinels[0].type)
        add_test(chooser, site, source, format, TEST_SENTINEL);
}

static void choose_for_operand(struct chooser *chooser, uint32_t site, unsigned source)
{
    const struct scout_plan *plan = chooser->plan;
    const struct instruction *instruction = &plan->kernel->code.items[site];
    enum op op = instruction->op;
    enum type type = instruction->source_type;
    bool chooses = is_choice(instruction);
    bool divisor = op_has(op, HAS_DIVISOR) && source == 1;
    bool to_integer = op == OP_CONVERT && !type_is_float(instruction->type);
    if (chooser->seeded[site] >> source & 1)
        add_test(chooser, site, source, type, TEST_NAN);
    else if (chooses || instruction->flags & (FLAG_SATURATE | FLAG_RELU | FLAG_FINITE))
        test_specials(chooser, site, source, type);
    else if (divisor || op_has(op, TAMES_INFINITY))
        add_test(chooser, site, source, type, TEST_INFINITY);
    if (to_integer)
        add_test(chooser, site, source, type, TEST_NAN);
    if (to_integer || (instruction->flags & FLAG_APPROXIMATE && !(instruction->flags & FLAG_FULL_RANGE) &&
                       (divisor || op_has(op, TAKES_ANGLE))))
        add_test(chooser, site, source, type, TEST_RANGE);
    if (instruction->flags & FLAG_FLUSH && type == TYPE_F32 && comes_from(plan, site, source, may_be_global))
        add_test(chooser, site, source, type, TEST_SUBNORMAL);
    if (plan->request->sentinels[0].type && !chooses && op != OP_COMPARE &&
        comes_from(plan, site, source, may_end_reduction))
        add_test(chooser, site, source, type, TEST_SENTINEL);
}

static void choose_for_result(struct chooser *chooser, uint32_t site)
{
    const struct instruction *instruction = &chooser->plan->kernel->code.items[site];
    enum op op = instruction->op;
    bool widens = op == OP_CONVERT && type_bits(instruction->type) >= type_bits(instruction->source_type);
    if (instruction->flags & FLAG_FLUSH && instruction->type == TYPE_F32 && op_has(op, MAY_UNDERFLOW))
        add_test(chooser, site, RESULT_SOURCE, TYPE_F32, TEST_UNDERFLOW);
    if (!chooser->plan->request->births || widens || op_has(op, SETS_SIGN | IS_EXTREME))
        return;
    add_test(chooser, site, RESULT_SOURCE, instruction->type, TEST_NAN_BIRTH);
    add_test(chooser, site, RESULT_SOURCE, instruction->type, TEST_INFINITY_BIRTH);
}

// A math function is one operation. An infinite argument can vanish in it.
static void choose_for_routine(struct chooser *chooser, uint32_t site, const struct routine *routine)
{
    const struct instruction *instruction = &chooser->plan->kernel->code.items[site];
    for (unsigned i = 0; i < routine->argument_count; i++)
        if (routine->arguments[i].site == site)
            add_test(chooser, site, routine->arguments[i].source, routine->type, TEST_INFINITY);
    if (chooser->plan->request->births && chooser->leaves_routine[site] && instruction->type == routine->type)
        test_specials(chooser, site, RESULT_SOURCE, routine->type);
}

static void choose_for_site(struct chooser *chooser, uint32_t site)
{
    const struct kernel *kernel = chooser->plan->kernel;
    const struct instruction *instruction = &kernel->code.items[site];
    enum op op = instruction->op;
    uint32_t routine = kernel->sites.items[site].routine;
    bool chooses = (op == OP_ATOMIC || op == OP_REDUCE) &&
                   (instruction->mode == ATOMIC_MINIMUM || instruction->mode == ATOMIC_MAXIMUM);
    if (chooses && !type_is_float(instruction->type))
        add_test(chooser, site, 1, type_bits(instruction->type) == 64 ? TYPE_F64 : TYPE_F32, TEST_ENCODED_INFINITY);
    if (op == OP_STORE || op == OP_ATOMIC) {
        if (!routine || may_be_global(instruction))
            choose_for_store(chooser, site);
    } else if (op_facts[op].class != CLASS_PURE) {
        return;
    } else if (routine) {
        choose_for_routine(chooser, site, &kernel->routines.items[routine - 1]);
    } else if (!op_facts[op].hands_on && type_is_float(instruction->source_type)) {
        for (unsigned source = 0; source < op_facts[op].source_count; source++)
            choose_for_operand(chooser, site, source);
        if (type_is_float(instruction->type))
            choose_for_result(chooser, site);
    } else if (op_has(op, HAS_DIVISOR)) {
        add_test(chooser, site, 1, instruction->type, TEST_RANGE);
    }
}

void choose_tests(struct scout_plan *plan)
{
    const struct kernel *kernel = plan->kernel;
    struct chooser chooser = {plan, .leaves_routine = arena_allocate(&plan->arena, kernel->code.count, sizeof(bool)),
                              .seeded = find_seeded_operands(plan)};
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        chooser.prints |= kernel->code.items[site].op == OP_PRINT;
        EACH_EDGE(edge, plan, site)
            chooser.leaves_routine[edge->writer] |= !kernel->sites.items[site].routine;
    }
    for (uint32_t site = 0; site < kernel->code.count; site++)
        choose_for_site(&chooser, site);
    plan->scout.flag_count = (unsigned)MIN(chooser.flags.entries.count, SCOUT_FLAGS);
    table_release(&chooser.flags);
}
