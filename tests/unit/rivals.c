// Which values are named for a search that only looks at where they meet.
#include "blame/starts/starts.h"
#include "tests/unit/small_kernel.h"

#include <criterion/criterion.h>
#include <string.h>

// Whether the statement that starts with these words is shown to the tracker.
static bool is_watched(const char *body, const char *words)
{
    struct small_run *run = small_open((struct small_kernel){.body = body});
    const struct kernel *kernel = run->host.kernel;
    struct shadow shadow;
    shadow_start(&shadow, kernel, NULL);
    rivals_watch_toward(&shadow, is_meeting);
    bool found = false, watched = false;
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct site *statement = &kernel->sites.items[site];
        bool matches = statement->text_size >= strlen(words) && !strncmp(statement->text, words, strlen(words));
        found |= matches;
        watched |= matches && shadow.watched[site];
    }
    cr_expect(found, "%s", words);
    shadow_release(&shadow);
    small_close(run);
    return watched;
}

Test(rivals, a_value_that_only_feeds_arithmetic_needs_no_name)
{
    const char *body = "mov.b32 %f0, %x; mul.rn.f32 %f1, %f0, %f0; add.rn.f32 %f2, %f1, %f0; max.f32 %f3, %f2, %f0;"
                       "div.rn.f32 %f1, %f3, %f0; sub.rn.f32 %f2, %f1, %f0; mov.b32 %y, %f2;";
    cr_expect_not(is_watched(body, "mul.rn") || is_watched(body, "div.rn"));
    cr_expect(is_watched(body, "add.rn") && is_watched(body, "max"));
    cr_expect(is_watched(body, "sub.rn"), "what is stored may be loaded again");
}

Test(rivals, a_value_is_followed_back_through_copies_and_around_a_loop)
{
    const char *body = "mov.b32 %f0, %x; mov.f32 %f1, %f0; mov.f32 %f2, %f0; mov.u32 %r0, 0;"
                       "AGAIN: max.f32 %f3, %f1, %f0; cvt.rn.f16.f32 %h0, %f2; cvt.f32.f16 %f1, %h0;"
                       "mul.rn.f32 %f2, %f3, %f0; mov.b32 %r1, %f2; shfl.sync.bfly.b32 %r2, %r1, 1, 31, -1;"
                       "mov.b32 %f2, %r2; add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 4; @%p0 bra AGAIN;"
                       "cvt.rzi.u32.f32 %y, %f3;";
    cr_expect(is_watched(body, "mul.rn"));
}
