#include "blame/digits/depth.h"

#include "base/table.h"
#include "replay/shadow/deep.h"
#include "replay/shadow/functions.h"

#include <stdlib.h>

// A double's series that cancels to its eighth term still has 300 bits left.
enum { DEEP_BITS = 768, DOUBTED_BITS = 8, RUNS = 1 + DRIFTS };
enum { OPERATIONS_IN_A_FUNCTION = 32 };

struct deep_value {
    double rounded;
    mpfr_t runs[RUNS]; // the true value, then where each drift leads
};

struct depth {
    uint64_t operations_left;
    struct arena arena;
    struct table values; // by serial
    mpfr_t operands[EXACT_OPERANDS];
    double drifts[DRIFTS]; // of the latest result
};

static void make_room(struct arena *arena, mpfr_ptr number)
{
    void *limbs = arena_allocate(arena, 1, mpfr_custom_get_size(DEEP_BITS));
    mpfr_custom_init_set(number, MPFR_ZERO_KIND, 0, DEEP_BITS, limbs);
}

struct depth *depth_create(uint64_t operations)
{
    struct depth *depth = allocate(1, sizeof *depth);
    depth->operations_left = operations;
    for (unsigned i = 0; i < EXACT_OPERANDS; i++)
        make_room(&depth->arena, depth->operands[i]);
    return depth;
}

void depth_free(struct depth *depth)
{
    if (!depth)
        return;
    arena_release(&depth->arena);
    table_release(&depth->values);
    free(depth);
    mpfr_free_cache();
}

// Since it was made, integer code may have changed its sign or its exponent.
static void load_operand(const struct depth *depth, const struct precise *operand, unsigned run, mpfr_ptr number)
{
    const struct deep_value *known = operand->made_at == NO_SITE ? NULL : table_get(&depth->values, operand->serial);
    if (known) {
        mpfr_mul_d(number, known->runs[run], known->rounded == 0 ? 1 : precise_true(operand) / known->rounded,
                   MPFR_RNDN);
        return;
    }
    deep_set(number, operand->exact);
    if (run)
        mpfr_add_d(number, number, operand->drifts[run - 1], MPFR_RNDN);
}

void deepen(struct depth *depth, const struct instruction *instruction, const struct exact_function *function,
            uint32_t serial, struct precise_step *operation)
{
    uint64_t cost = function || (instruction && exact_function_at(instruction)) ? OPERATIONS_IN_A_FUNCTION : 1;
    if (depth->operations_left < cost)
        return;
    depth->operations_left -= cost;
    struct deep_value *value = arena_allocate(&depth->arena, 1, sizeof *value);
    mpfr_ptr spare = depth->operands[0];
    for (unsigned run = 0; run < RUNS; run++) {
        make_room(&depth->arena, value->runs[run]);
        for (unsigned i = 0; i < operation->count; i++)
            load_operand(depth, &operation->operands[i], run, depth->operands[i]);
        if (function)
            deep_call(function, depth->operands, value->runs[run]);
        else if (instruction)
            deep_operation(instruction, depth->operands, value->runs[run]);
        else
            mpfr_set(value->runs[run], depth->operands[0], MPFR_RNDN);
        // The sine of a number that is far beyond a double would take for ever.
        if (isinf(mpfr_get_d(value->runs[run], MPFR_RNDN)))
            mpfr_set_nan(value->runs[run]);
        mpfr_sub(spare, value->runs[run], value->runs[0], MPFR_RNDN);
        if (run)
            depth->drifts[run - 1] = mpfr_get_d(spare, MPFR_RNDN);
    }
    mpfr_set(spare, value->runs[0], MPFR_RNDN);
    struct wide rounded = deep_take(spare);
    value->rounded = wide_double(&rounded);
    if (!isfinite(value->rounded))
        return;
    *table_at(&depth->values, serial) = value;
    operation->value = rounded;
    operation->doubt = ldexp(fabs(value->rounded), DOUBTED_BITS - DEEP_BITS);
    operation->drifts = depth->drifts;
}
