// Machine code's branches and calls. A function is inlined at each call, because it shares its caller's registers.
#include "kernel/sass/lowering.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_TARGETS = 1024, MAX_CALL_DEPTH = 64, RECURSION_STACK = 4096 };

static void stop(struct lowering *lowering, uint8_t mode, const char *reason)
{
    uint32_t site = sass_emit(lowering, (struct instruction){.op = OP_STOP, .mode = mode});
    lowering->kernel->sites.items[site].text = reason;
    lowering->kernel->sites.items[site].text_size = (uint32_t)strlen(reason);
}

static uint32_t emit_branch(struct lowering *lowering, uint32_t target)
{
    return sass_emit(lowering, (struct instruction){.op = OP_BRANCH, .immediate = target});
}

static void branch_to(struct lowering *lowering, uint64_t offset)
{
    struct instance *instance = lowering->instance;
    if (offset < instance->first || offset >= instance->end || offset % SASS_BYTES) {
        stop(lowering, 0, "a branch leaves its function");
        return;
    }
    lowering->entered[offset / SASS_BYTES] = true;
    lowering->active = NONE;
    uint32_t site = emit_branch(lowering, (uint32_t)offset);
    LIST_ADD(instance->branches, site);
}

static uint64_t take_offset(struct lowering *lowering)
{
    return (uint64_t)sass_next(lowering, SASS_NUMBER)->number - lowering->origin;
}

static void take_condition(struct lowering *lowering)
{
    if (sass_next_is(lowering, SASS_PREDICATE))
        sass_guard_also(lowering, sass_predicate(lowering));
}

// Whatever is emitted next runs where the value is, or is not, this number.
static void guard_by(struct lowering *lowering, cell value, uint64_t number, bool equal)
{
    lowering->guard = CELL_ZERO;
    lowering->guard_negated = false;
    lowering->guard = sass_compare(lowering, TYPE_U32, RELATION_EQUAL, (struct operand){value, CELL_ZERO},
                                   sass_constant(lowering, number))
                          .low;
    lowering->guard_negated = !equal;
}

// Sends the lanes that the guard holds back to the next line, and goes on without a guard.
static void skip_the_others(struct lowering *lowering)
{
    lowering->guard_negated = !lowering->guard_negated;
    if (lowering->guard)
        branch_to(lowering, lowering->offset + SASS_BYTES);
    lowering->guard = CELL_ZERO;
    lowering->guard_negated = false;
}

// Such a loop runs a uniform instruction once for each lane, or for each value that lanes have. The GPU keeps the lanes
// that have had their turn in the loop, where they do nothing.
static bool closes_turns(const struct lowering *lowering)
{
    uint64_t target = (uint64_t)lowering->line.operands[0].number - lowering->origin;
    const char *start = target < lowering->offset ? lowering->texts[target / SASS_BYTES] : lowering->line.text;
    size_t size = (size_t)(lowering->line.text - start);
    return memmem(start, size, " ELECT P", strlen(" ELECT P")) || memmem(start, size, " R2UR P", strlen(" R2UR P"));
}

static void lower_branch(struct lowering *lowering)
{
    // A uniform predicate holds in any lane only if it does in all.
    bool alike = !lowering->guard && sass_next_is(lowering, SASS_PREDICATE) &&
                 lowering->line.operands[0].cell >= FIRST_UNIFORM_PREDICATE;
    if (sass_take(lowering, "U") && (alike || closes_turns(lowering)))
        sass_take(lowering, "ANY");
    // These two choose between code for lanes that are together and code that first gathers them. Replay gathers them.
    int convergence = sass_take_one_of(lowering, WORDS("DIV", "CONV"));
    if (convergence >= 0 && lowering->guard && lowering->guard_negated) {
        sass_next(lowering, SASS_REGISTER); // an R2UR has gathered them
        lowering->guard = lowering->guard_negated = false;
    } else if (convergence >= 0) {
        sass_meet(lowering,
                  sass_next_is(lowering, SASS_REGISTER) ? next_word(lowering) : sass_constant(lowering, UINT32_MAX));
        sass_commit(lowering);
    } else {
        take_condition(lowering);
    }
    uint64_t target = take_offset(lowering);
    if (convergence != 0)
        branch_to(lowering, target);
}

// A table of targets becomes a chain of comparisons, which every later pass already understands.
static void lower_table_branch(struct lowering *lowering)
{
    cell value = sass_target(lowering, SASS_REGISTER);
    int64_t base = sass_next(lowering, SASS_NUMBER)->number % INT32_MAX + lowering->offset + SASS_BYTES;
    uint32_t targets[MAX_TARGETS];
    const struct piece *piece = sass_piece_at(lowering, lowering->offset);
    size_t count =
        cubin_branch_targets(lowering->cubin, piece->function, lowering->offset - piece->start, targets, MAX_TARGETS);
    if (!count || count > MAX_TARGETS) {
        sass_refuse(lowering, "the cubin does not list an indirect branch's targets");
        return;
    }
    skip_the_others(lowering);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count)
            guard_by(lowering, value, (uint32_t)(piece->start + targets[i] - base), true);
        branch_to(lowering, (uint64_t)piece->start + targets[i]);
        lowering->guard = CELL_ZERO;
    }
}

static void call_function(struct lowering *lowering, const struct cubin_symbol *function)
{
    unsigned depth = 0;
    struct instance *running = lowering->instance;
    for (; running && running->first != function->offset; running = running->caller)
        depth++;
    if (running) {
        struct way_back way = {lowering->offset + SASS_BYTES, emit_branch(lowering, running->sites[0]) + 1};
        LIST_EACH(other, running->recursions)
            if (other->offset == way.offset)
                sass_refuse(lowering, "replay does not follow this recursion through several functions");
        LIST_ADD(running->recursions, way);
        lowering->stack_size += RECURSION_STACK;
        lowering->kernel->stack_may_grow = true;
    } else if (depth > MAX_CALL_DEPTH) {
        sass_refuse(lowering, "calls are nested too deeply");
    } else {
        struct slow_path path = {strstr(function->name, "__cuda_sm"), (uint32_t)lowering->kernel->code.count, 0};
        struct location location = lowering->location;
        sass_lower_function(lowering, (uint32_t)function->offset, (uint32_t)(function->offset + function->size),
                            path.function || strstr(function->name, "$__") ? &location : NULL);
        path.end = (uint32_t)lowering->kernel->code.count;
        if (path.function)
            LIST_ADD(lowering->slow_paths, path);
    }
}

// The lanes that the guard holds back go on behind the call.
static void call_where(struct lowering *lowering, const struct cubin_symbol *function)
{
    lowering->guard_negated = !lowering->guard_negated;
    uint32_t skip = emit_branch(lowering, 0);
    lowering->guard = CELL_ZERO;
    lowering->guard_negated = false;
    call_function(lowering, function);
    branch_to(lowering, lowering->offset + SASS_BYTES);
    lowering->kernel->code.items[skip].immediate = (int64_t)lowering->kernel->code.count;
}

static void call_indirectly(struct lowering *lowering, cell value)
{
    LIST_EACH(function, lowering->functions) {
        if (strstr(function->name, "$__"))
            continue;
        guard_by(lowering, value, function->offset, true);
        call_where(lowering, function);
    }
    stop(lowering, STOP_TRAP, "an indirect call goes to no function of the kernel");
}

static struct cubin_symbol as_function(const struct piece *piece)
{
    return (struct cubin_symbol){piece->name, piece->function->text, piece->start, piece->size, STT_FUNC};
}

static struct operand is_in_a_slot(struct lowering *lowering, const struct piece *piece, struct operand target)
{
    struct operand found = NONE;
    LIST_EACH(slot, lowering->slots) {
        if (slot->function.section != piece->function->text)
            continue;
        struct instruction load = {.op = OP_LOAD,
                                   .type = TYPE_U64,
                                   .space = SPACE_GLOBAL,
                                   .sources = {sass_address_of(lowering, slot->variable, slot->symbol)},
                                   .immediate = (int64_t)slot->offset};
        found = COMPUTE(lowering, OR, TYPE_PRED, found,
                        sass_compare(lowering, TYPE_U64, RELATION_EQUAL, target, sass_value(lowering, load)));
    }
    return found;
}

// The GPU's address of a function shows in the tables that were initialised with it. The program may have copied one
// entry over another, and then two functions claim an address.
static void call_through_tables(struct lowering *lowering, struct operand target)
{
    struct operand claims = NONE, chosen = NONE;
    LIST_EACH(piece, lowering->pieces) {
        struct operand claim = is_in_a_slot(lowering, piece, target);
        claims = COMPUTE(lowering, ADD, TYPE_U32, claims,
                         COMPUTE(lowering, SELECT, TYPE_U32, sass_constant(lowering, 1), NONE, claim));
        chosen = COMPUTE(lowering, SELECT, TYPE_U32, sass_constant(lowering, piece->start), chosen, claim);
    }
    chosen = COMPUTE(lowering, SELECT, TYPE_U32, chosen, NONE,
                     sass_compare(lowering, TYPE_U32, RELATION_EQUAL, claims, sass_constant(lowering, 1)));
    LIST_EACH(piece, lowering->pieces) {
        bool is_listed = false;
        LIST_EACH(slot, lowering->slots)
            is_listed |= slot->function.section == piece->function->text;
        if (!is_listed || !piece->start || is_too_large(lowering->kernel))
            continue;
        struct cubin_symbol function = as_function(piece);
        guard_by(lowering, chosen.low, piece->start, true);
        call_where(lowering, &function);
    }
    stop(lowering, STOP_RARE, "an indirect call goes to a function that the cubin's tables do not tell");
}

// The driver's functions take their arguments from R4 on.
static void call_driver(struct lowering *lowering, struct cubin_symbol symbol)
{
    const cell first = FIRST_REGISTER + 4;
    if (!strcmp(symbol.name, "vprintf"))
        sass_set(lowering, first, COMPUTE(lowering, PRINT, TYPE_U32, {first, first + 1}, {first + 2, first + 3}));
    else if (!strcmp(symbol.name, "__assertfail"))
        stop(lowering, STOP_TRAP, "an assertion in the kernel fails");
    else if (strcmp(symbol.name, "cudaGraphSetConditional") != 0) // which changes nothing that a kernel can read
        sass_refuse(lowering, arena_format(&lowering->kernel->arena, "the machine code calls %s", symbol.name));
}

static void call_absolutely(struct lowering *lowering)
{
    cell value = sass_next(lowering, SASS_NONE)->cell;
    struct known address = lowering->known[value];
    struct cubin_symbol symbol = {.name = "a function in another section"};
    if (!sass_take_callee(lowering, &symbol) && address.kind == KNOWN_SYMBOL)
        cubin_symbol(lowering->cubin, address.value, &symbol);
    const struct piece *piece = symbol.section ? sass_piece_of(lowering, symbol.section) : NULL;
    bool is_indirect = value && address.kind != KNOWN_SYMBOL && lowering->slots.count;
    if (lowering->refusal || (!piece && !is_indirect)) {
        call_driver(lowering, symbol);
        return;
    }
    skip_the_others(lowering);
    symbol = piece ? as_function(piece) : symbol;
    if (piece)
        call_function(lowering, &symbol);
    else
        call_through_tables(lowering, (struct operand){value, value + 1});
}

static void lower_call(struct lowering *lowering)
{
    sass_take(lowering, "NOINC");
    take_condition(lowering);
    if (sass_take_one_of(lowering, WORDS("REL", "ABS"))) {
        call_absolutely(lowering);
        return;
    }
    cell value = sass_next_is(lowering, SASS_REGISTER) ? sass_target(lowering, SASS_REGISTER) : CELL_ZERO;
    uint64_t target = take_offset(lowering);
    const struct piece *piece = sass_piece_at(lowering, lowering->offset);
    const struct cubin_symbol itself = as_function(piece), *callee = target && target == piece->start ? &itself : NULL;
    LIST_EACH(function, lowering->functions)
        callee = function->offset == target ? function : callee;
    if (lowering->refusal || (value && target)) {
        sass_refuse(lowering, NULL);
    } else if (value || callee) {
        skip_the_others(lowering);
        if (value)
            call_indirectly(lowering, value);
        else
            call_function(lowering, callee);
    } else {
        branch_to(lowering, target); // the assembler's way to leave some loops
    }
}

// cuBLAS has subroutines without a symbol, whose CALL is a branch. A LEPC notes its own offset, and the RET adds to
// that.
static void lower_own_offset(struct lowering *lowering)
{
    if (lowering->line.count == 1)
        sass_set_typed(lowering, sass_target(lowering, SASS_REGISTER), TYPE_U64,
                       sass_constant(lowering, lowering->offset));
    else
        sass_ignore_rest(lowering); // the return address for one of the driver's functions
}

static void return_from_subroutine(struct lowering *lowering)
{
    cell noted = sass_target(lowering, SASS_REGISTER);
    uint32_t beyond = next_number(lowering);
    const char *note = arena_format(&lowering->arena, "LEPC R%u\n", noted - FIRST_REGISTER);
    skip_the_others(lowering);
    for (uint32_t offset = 0; offset < lowering->instance->end && !is_too_large(lowering->kernel); offset += SASS_BYTES)
        if (!strncmp(lowering->texts[offset / SASS_BYTES], note, strlen(note))) {
            guard_by(lowering, noted, offset, true);
            branch_to(lowering, (uint64_t)offset + beyond);
        }
    lowering->guard = CELL_ZERO;
    stop(lowering, STOP_TRAP, "a subroutine returns to no call of it");
}

static void lower_return(struct lowering *lowering)
{
    if (!lowering->instance->caller && !strcmp(lowering->line.modifiers, ".ABS") && sass_take(lowering, "ABS")) {
        return_from_subroutine(lowering);
        return;
    }
    sass_take(lowering, "NODEC");
    take_condition(lowering);
    sass_set(lowering, CELL_RETURN, (struct operand){sass_target(lowering, SASS_REGISTER), CELL_ZERO});
    int base = sass_take_one_of(lowering, WORDS("ABS", "REL"));
    if ((base ? take_offset(lowering) : next_number(lowering)) || base < 0 || !lowering->instance->caller)
        sass_refuse(lowering, NULL);
    sass_commit(lowering);
    uint32_t site = emit_branch(lowering, 0);
    LIST_ADD(lowering->instance->returns, site);
}

void sass_close_instance(struct lowering *lowering, struct instance *instance)
{
    struct kernel *kernel = lowering->kernel;
    lowering->guard = CELL_ZERO;
    lowering->guard_negated = false;
    stop(lowering, 0, "the machine code runs past its end");
    LIST_EACH(site, instance->branches)
        kernel->code.items[*site].immediate =
            instance->sites[(kernel->code.items[*site].immediate - instance->first) / SASS_BYTES];
    LIST_EACH(site, instance->returns)
        kernel->code.items[*site].immediate = (int64_t)kernel->code.count;
    LIST_EACH(way, instance->recursions) {
        guard_by(lowering, CELL_RETURN, way->offset, true);
        emit_branch(lowering, way->site);
    }
    free(instance->branches.items);
    free(instance->returns.items);
    free(instance->recursions.items);
}

static void lower_exit(struct lowering *lowering)
{
    take_condition(lowering);
    sass_emit(lowering, (struct instruction){.op = OP_EXIT});
}

static void lower_trap(struct lowering *lowering)
{
    sass_ignore_rest(lowering);
    stop(lowering, STOP_TRAP, "the kernel traps");
}

// Replay is sequentially consistent, which satisfies every fence, and it has no caches or scoreboards to steer.
static void lower_hint(struct lowering *lowering)
{
    unsigned fences = lowering->variant;
    sass_ignore_rest(lowering);
    if (fences)
        sass_emit(lowering, (struct instruction){.op = OP_FENCE});
}

const struct opcode sass_control_opcodes[] = {
    {"BRA", lower_branch, 0},
    {"BRX", lower_table_branch, 0},
    {"BRXU", lower_table_branch, 0},
    {"CALL", lower_call, 0},
    {"RET", lower_return, 0},
    {"LEPC", lower_own_offset, 0},
    {"EXIT", lower_exit, 0},
    {"BPT", lower_trap, 0},
    {"MEMBAR", lower_hint, true},
    {"BREAK", lower_hint, false},
    {"YIELD", lower_hint, false},
    {"NANOSLEEP", lower_hint, false},
    {"ENDCOLLECTIVE", lower_hint, false},
    {"DEPBAR", lower_hint, false},
    {"LDGDEPBAR", lower_hint, false},
    {"ERRBAR", lower_hint, false},
    {"CGAERRBAR", lower_hint, false},
    {"CCTL", lower_hint, false},
    {"FENCE", lower_hint, false},
    {"UTMACMDFLUSH", lower_hint, false},
    {"USETSHMSZ", lower_hint, false}, // gives up shared memory that the block no longer uses
    {"UTMACCTL", lower_hint, false},
    {"UTMAPF", lower_hint, false},
    {"UBLKPF", lower_hint, false},
    {"ACQBULK", lower_hint, false}, // these two let a launch overlap earlier ones, which have ended before a replay
    {"PREEXIT", lower_hint, false},
    {0},
};
