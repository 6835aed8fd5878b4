// What scout_write() works out before it writes any text.
#pragma once
#include "base/table.h"
#include "kernel/ir/passes.h"
#include "kernel/ir/spellings.h"
#include "scout/scout.h"

#include <stdio.h>

enum { GUARD_SOURCE = MAX_SOURCES, RESULT_SOURCE };

// The site whose result a source may be.
struct edge {
    uint32_t writer;
    unsigned source; // or GUARD_SOURCE
};

enum test_class {
    TEST_NAN,
    TEST_INFINITY,
    TEST_SPECIAL,          // either
    TEST_ENCODED_INFINITY, // in the bits that an integer min or max takes, plain or rearranged
    TEST_SENTINEL,
    TEST_SUBNORMAL,
    TEST_RANGE,     // outside what the instruction is accurate for, or an integer can hold; or a zero divisor
    TEST_UNDERFLOW, // the result would be subnormal without the flush
    TEST_NAN_BIRTH,
    TEST_INFINITY_BIRTH
};

struct test {
    uint32_t site;
    unsigned source; // or RESULT_SOURCE
    enum type type;
    enum test_class class;
    unsigned flag;
};

// What a scout makes sure of before an access, where its address is global.
enum __attribute__((packed)) check {
    CHECK_NONE,
    CHECK_LOAD,   // it lies in the window of one of its bases
    CHECK_STORE,  // it lies in no window
    CHECK_PRIVATE // it must not be global at all
};

// A pointer that addresses start from.
struct base {
    bool is_variable;
    uint32_t index; // among the symbols, or the offset among the arguments
};

typedef uint64_t base_set;
enum { MAX_BASES = 64, MAX_SPANS = 8 };

// Private memory, as far as the analyses tell it apart: slots of the stack, then anywhere in it, then shared memory.
enum { PLACE_LOCAL = 1024, PLACE_SHARED, PRIVATE_PLACES };

struct scout_plan {
    const struct scout_request *request;
    const struct kernel *kernel;
    struct scout scout;
    LIST(struct edge) edges;
    uint32_t *first_edge;    // for each site, and one more
    LIST(struct test) tests; // by site
    bool *live;              // the sites that the tests, or the way to them, depend on
    uint8_t *symbol_slots;   // for each symbol, 1 + its index among the orders' symbols; 0 for a copy
    enum check *checks;      // by site
    struct base bases[MAX_BASES];
    unsigned base_count;
    base_set *site_bases, windows;
    base_set whole_bases; // the arguments whose high half is loaded. The others are numbers with padding after them
    bool stops_together;  // a flag in shared memory tells a block's threads that one has stopped
    bool *reaches_global; // by site
    // read_backs.c
    bool always_stale;
    uint8_t *order, *spans; // by site: what may come before and after it; 1 + the span that a store widens, or 0
    unsigned span_count;
    base_set spanned_bases;
    bool spans_unknown_base;
    FILE *out;
    struct arena arena;
};

#define EACH_EDGE(edge, plan, site) \
    for (const struct edge *(edge) = (plan)->edges.count ? (plan)->edges.items + (plan)->first_edge[site] : NULL; \
         (edge) && (edge) < (plan)->edges.items + (plan)->first_edge[(site) + 1]; (edge)++)

#define EACH_BASE(index, set) \
    for (unsigned index = 0; (index) < MAX_BASES; (index)++) \
        if ((set) >> (index)&1)

static inline unsigned successors_of(const struct instruction *instruction, uint32_t site, uint32_t next[2])
{
    unsigned count = 0;
    if (falls_through(instruction))
        next[count++] = site + 1;
    if (instruction->op == OP_BRANCH)
        next[count++] = (uint32_t)instruction->immediate;
    return count;
}

// One of many factors that lose no bits of a word.
static inline uint32_t odd_factor(uint64_t which)
{
    return (uint32_t)(hash_pair(which, 1) >> 32) | 1;
}

static inline bool may_be_global(const struct instruction *access)
{
    return op_facts[access->op].class == CLASS_MEMORY && access->space <= SPACE_GLOBAL;
}

static inline bool is_global_store(const struct scout_plan *plan, uint32_t site)
{
    return plan->reaches_global[site] && plan->kernel->code.items[site].op != OP_LOAD;
}

static inline bool is_choice(const struct instruction *instruction)
{
    return op_has(instruction->op, IS_EXTREME) ||
           (instruction->op == OP_COMPARE && !(instruction->flags & FLAG_EXPLICIT_TEST));
}

// Where a thread may learn what another of its block has done.
static inline bool is_meeting(const struct instruction *instruction)
{
    enum op op = instruction->op;
    bool may_be_shared = instruction->space == SPACE_SHARED || instruction->space == SPACE_GENERIC;
    if (op_facts[op].class == CLASS_MEMORY)
        return may_be_shared && (op == OP_ATOMIC || instruction->flags & FLAG_ORDERED);
    return op_facts[op].class == CLASS_WARP || op == OP_BARRIER || op == OP_FENCE;
}

// These steps return NULL, or a refusal.
const char *obstacle_of(const struct kernel *kernel); // scout.c
const char *find_edges(struct scout_plan *plan);      // edges.c
void choose_tests(struct scout_plan *plan);           // tests.c
const char *check_safety(struct scout_plan *plan);    // safety.c
// edges.c: adds the sites that the tests and checks so far need. Returns whether there were any.
bool find_live_sites(struct scout_plan *plan);

// seeds.c: by site, a bit for each operand that can only be infinite by a constant, or by a value that is tested.
uint8_t *find_seeded_operands(struct scout_plan *plan);
// fixed.c: by site, a bit for each operand that may differ between launches. Without `by_branches` that is quick, and
// some that do are left out.
const uint8_t *find_varying_operands(struct scout_plan *plan, bool by_branches);
// hindsight.c, after check_safety().
struct hindsight find_hindsight(struct scout_plan *plan);

// bases.c
// Whether an argument of this value is taken for a base.
static inline bool is_traced_pointer(uint64_t word)
{
    return word >> 40 && !(word >> 48);
}

void find_bases(struct scout_plan *plan);
bool has_only_variable_bases(const struct scout_plan *plan, uint32_t site);
unsigned private_place(const struct kernel *kernel, const struct instruction *access);

// read_backs.c
// Chooses the stores that get spans, for the sites that are live so far.
void watch_read_backs(struct scout_plan *plan);
void write_spans_entry(struct scout_plan *plan);
void write_span(struct scout_plan *plan, uint32_t site);
// Writes nothing for a site that needs none.
void write_staleness_test(struct scout_plan *plan, uint32_t site);

// write_guard.c
void write_guard_entry(struct scout_plan *plan);
void write_check(struct scout_plan *plan, uint32_t site);
// Stops the thread, and the lanes that are in step with it, where %p holds.
void write_stop(struct scout_plan *plan);
void write_stop_with_others(struct scout_plan *plan);

// text.c. Values pass through scratch registers, named by a letter and a width: %a32, %r64.
__attribute__((format(printf, 2, 3))) void put(struct scout_plan *plan, const char *format, ...);
// 16 for half floats, 64 for wide types, and else 32: narrow integers are extended.
unsigned scratch_bits(enum type type);
// Ends a statement with %r, %a, %b and so on.
void put_operands(struct scout_plan *plan, const struct instruction *instruction, unsigned source_count);
void read_operand(struct scout_plan *plan, char scratch, struct operand operand, enum type type);
void read_predicate(struct scout_plan *plan, const char *predicate, cell name);
void write_operand(struct scout_plan *plan, struct operand operand, enum type type);
void write_predicate(struct scout_plan *plan, struct operand operand, const char *predicate);

// These read %a to %d and leave %r. False for an instruction that they cannot write.
bool write_float(struct scout_plan *plan, const struct instruction *instruction);   // write_float.c
bool write_integer(struct scout_plan *plan, const struct instruction *instruction); // write_integer.c

// write_machine.c. These read and write their own operands.
bool write_machine(struct scout_plan *plan, const struct instruction *instruction);
// These leave an access's address, as the instruction form has it, in %a64; and a variable's in %r64.
void write_plain_address(struct scout_plan *plan, const struct instruction *access);
void write_variable_address(struct scout_plan *plan, uint32_t symbol);
// Keeps a store's address and value for the loads that read it back.
void write_handover(struct scout_plan *plan, uint32_t site);
// The pair of registers of a load that reads back; `read_back_count` for any other.
unsigned handover_of(const struct scout_plan *plan, uint32_t load);
bool hands_over(const struct scout_plan *plan, uint32_t site);
void write_test(struct scout_plan *plan, const struct test *test); // write_test.c
void write_report(struct scout_plan *plan);                        // write_report.c
