// Which numbers look typed in as the start of a reduction.
#include "blame/starts/starts.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_typed(enum type type, const char *digits, int exponent)
{
    char text[32];
    snprintf(text, sizeof text, "%se%d", digits, exponent);
    return is_sentinel(
        (struct value){type, type == TYPE_F32 ? float_bits(strtof(text, NULL)) : double_bits(strtod(text, NULL))});
}

Test(starts, four_digits_or_all_nines_are_a_sentinel_at_every_size)
{
    static const char *const typed[] = {"1", "-1", "9.999", "1.001", "-3.4"}, *const computed[] = {"1.0001", "-9.9985"};
    for (int exponent = 4; exponent < 308; exponent++)
        for (int narrow = 0; narrow <= (exponent < 38); narrow++) {
            enum type type = narrow ? TYPE_F32 : TYPE_F64;
            for (size_t i = 0; i < COUNT_OF(typed); i++)
                cr_expect(is_typed(type, typed[i], exponent), "%se%d", typed[i], exponent);
            for (size_t i = 0; i < COUNT_OF(computed); i++)
                cr_expect_not(is_typed(type, computed[i], exponent), "%se%d", computed[i], exponent);
        }
    cr_expect(is_typed(TYPE_F32, "999999", 0) && is_typed(TYPE_F64, "-999999999999", 0));
    cr_expect_not(is_typed(TYPE_F32, "999998", 0) || is_typed(TYPE_F32, "9999", 0));
}
