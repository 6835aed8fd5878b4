// The PTX parser: source lines, other compilers' habits, and bad input.
#include "tests/support/seeded.h"
#include "tests/unit/small_kernel.h"

#include <criterion/criterion.h>
#include <string.h>

static const char *obstacle_of(struct arena *arena, const char *text)
{
    struct program *program = program_open(&(struct code){CODE_PTX, 90, text, .size = strlen(text)}, 1);
    struct kernel *kernel = program_kernel(program, "small");
    const char *obstacle = arena_text(arena, kernel_obstacle(kernel));
    kernel_free(kernel);
    program_close(program);
    return obstacle;
}

static void expect_obstacle(const char *declarations, const char *body, const char *words)
{
    struct arena arena = {0};
    const char *obstacle = obstacle_of(&arena, small_text(&arena, (struct small_kernel){declarations, .body = body}));
    cr_assert(obstacle && strstr(obstacle, words), "%s", obstacle ? obstacle : "no obstacle");
    arena_release(&arena);
}

Test(ptx, malformed_text_is_refused_with_its_cause)
{
    expect_obstacle("", "bra nowhere;", "the label nowhere is not defined");
    expect_obstacle("", "mov.u32 %y, %missing;", "%missing");
    expect_obstacle("", "{", "cut short");
    expect_obstacle("", ".shared .b8 huge[1000000];", "huge does not fit");
    expect_obstacle(".extern .func malloc();", "call malloc, ();", "no PTX: malloc");
}

Test(ptx, nesting_has_a_limit)
{
    enum { DEPTH = 100000 };
    static char body[2 * DEPTH + 1];
    memset(body, '{', DEPTH);
    memset(body + DEPTH, '}', DEPTH);
    expect_obstacle("", body, "nested more than 256 deep");
}

static const struct small_kernel busy = {
    ".file 1 \"/home/me/app.cu\"\n.file 2 \"/usr/local/cuda/include/cuda_fp16.hpp\"\n"
    ".const .f32 table[2] = {1.5, 0f40000000}; // a comment\n"
    ".func (.param .b32 result) twice(.param .b32 argument)\n{\n.reg .b32 %a;\nld.param.b32 %a, [argument];\n"
    "add.u32 %a, %a, %a;\nst.param.b32 [result], %a;\nret;\n}",
    ".loc 1 14 9\nld.const.f32 %f0, [table+4];\nmul.f32 %f0, %f0, %f0;\nadd.f32 %f1, %f0, %f0;\n"
    ".loc 2 449 3, function_name $L__info_string0, inlined_at 1 15 2\nex2.approx.f32 %f1, %f1;\n"
    "{ .param .b32 sent; .param .b32 back; st.param.b32 [sent], %x; call (back), twice, (sent);\n"
    "ld.param.b32 %y, [back]; }\nagain: shfl.sync.bfly.b32 %r0|%p0, %y, 1, 31, -1; @!%p0 bra again;\nbar.sync 0;",
    .blocks = 1, .threads = 32};

Test(ptx, an_inlined_header_blames_the_line_that_called_it)
{
    struct small_run *run = small_open(busy);
    const struct kernel *kernel = run->host.kernel;
    size_t site = 0;
    while (kernel->code.items[site].op != OP_EXP2)
        site++;
    cr_assert_str_eq(kernel->sites.items[site].location.file, "/home/me/app.cu");
    cr_assert_eq(kernel->sites.items[site].location.line, 15);
    small_close(run);
}

Test(ptx, a_byte_order_mark_and_crlf_change_nothing)
{
    struct small_run *run = small_open(busy);
    const char *clean = run->host.image.bytes;
    char *text = arena_allocate(&run->arena, strlen(clean) + 2, 2), *end = stpcpy(text, "\xef\xbb\xbf");
    for (; *clean; *end++ = *clean++)
        if (*clean == '\n')
            *end++ = '\r';
    struct program *program = program_open(&(struct code){CODE_PTX, 90, text, .size = strlen(text)}, 1);
    struct kernel *kernel = program_kernel(program, "small");
    cr_assert_null(kernel_obstacle(kernel));
    cr_assert_eq(kernel->code.count, run->host.kernel->code.count);
    for (size_t site = 0; site < kernel->code.count; site++) {
        cr_assert_eq(kernel->code.items[site].op, run->host.kernel->code.items[site].op);
        cr_assert_eq(kernel->sites.items[site].location.line, run->host.kernel->sites.items[site].location.line);
    }
    kernel_free(kernel);
    program_close(program);
    small_close(run);
}

Test(ptx, damaged_text_is_refused_or_replayed_to_an_end)
{
    static const char marks[] = "{}()[];,.%@!|:-0123456789\"<> \n";
    unsigned refused = 0, finished = 0;
    for (uint64_t seed = 0, round = 0; round < 3000; round++) {
        struct arena arena = {0};
        char *text = arena_text(&arena, small_text(&arena, busy));
        unsigned size = (unsigned)strlen(text);
        for (unsigned edits = 1 + seeded_below(&seed, 3); edits--;)
            text[seeded_below(&seed, size)] = marks[seeded_below(&seed, sizeof marks)];
        struct host host;
        host_open(&host, text, &(struct gpu_launch){.kernel = "small", 1, 32, .input_size = 128, .output_size = 128});
        struct replay_request request = host_request(&host);
        struct replay replay;
        request.budget = 1 << 16;
        replay_run(&request, &replay);
        cr_assert_eq(replay.ending == ENDING_FINISHED, !*replay.problem);
        *(replay.ending ? &refused : &finished) += 1;
        replay_release(&replay);
        host_close(&host);
        arena_release(&arena);
    }
    cr_assert(refused > 1000 && finished > 100, "%u refused, %u finished", refused, finished);
}

Test(ptx, units_are_linked_by_name)
{
    struct arena arena = {0};
    const char *caller =
        small_text(&arena, (struct small_kernel){".extern .func elsewhere();", .body = "call elsewhere, ();"});
    const char *callee = ".version 8.1\n.visible .func elsewhere() { ret; }";
    struct program *program = program_open((struct code[]){{CODE_PTX, 90, caller, strlen(caller), .from_cubin = false},
                                                           {CODE_PTX, 90, callee, strlen(callee), .from_cubin = false}},
                                           2);
    struct kernel *kernel = program_kernel(program, "small");
    cr_assert_null(kernel_obstacle(kernel));
    kernel_free(kernel);
    program_close(program);
    arena_release(&arena);
}
