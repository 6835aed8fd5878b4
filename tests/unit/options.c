#include "interpose/options.h"
#include "base/memory.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct options options;
static char error[OPTION_ERROR_SIZE];

Test(options, nothing_gives_the_defaults)
{
    const char *const texts[] = {NULL, "", ":::"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        cr_assert(options_parse(&options, texts[i], error));
        cr_expect(!*options.out && !options.all_launches && !options.all_blocks && !options.poison);
        cr_expect_eq(options.capture, CAPTURE_FINDINGS);
        cr_expect_eq(options.deadline, 2000);
    }
}

Test(options, every_type_is_read_and_a_later_key_wins)
{
    cr_assert(options_parse(&options, "out=a b/c=d,e/%p:capture=all:threads=1024:replay=all:capture=none:", error));
    cr_expect_str_eq(options.out, "a b/c=d,e/%p");
    cr_expect_eq(options.capture, CAPTURE_NONE);
    cr_expect_eq(options.threads, 1024);
    cr_expect(options.all_launches && !options.all_blocks);
}

Test(options, a_refusal_quotes_the_option_and_says_what_to_write)
{
    static const char *const refusals[][2] = {
        {"out=x:outt=y", "unknown option 'outt=y': did you mean out?"},
        {"out=x,Supression=y", "unknown option 'Supression=y': did you mean suppressions?"},
        {"kernels=a,b ksip=c", "unknown option 'ksip=c': did you mean skip?"},
        {"out=a b=c", "unknown option 'b=c': if it is part of a value, put that in quotes"},
        {"out= replay=all", "bad option 'out=': write out=DIR"},
        {"out=x --poison", "bad option 'poison': write poison=0|1"},
        {"out='x:replay=al", "bad option 'out='x': its quote is not closed"},
        {"out='x'y", "bad option 'out='x'y': put the quotes round the whole value"},
        {"launches=3-2", "bad option 'launches=3-2': write launches=FIRST-[LAST]"},
        {"overhead=%", "bad option 'overhead=%': overhead takes a number from 1 to 1000"},
        {"=1", "unknown option '=1': if it is part of a value, put that in quotes"},
        {"replay", "bad option 'replay': write replay=sample|all"},
        {"replay=al", "bad option 'replay=al': write replay=sample|all"},
        {"replay=sample|all", "bad option 'replay=sample|all': write replay=sample|all"},
        {"out=:poison=1", "bad option 'out=': write out=DIR"},
        {"threads=1025", "bad option 'threads=1025': threads takes a number from 0 to 1024"},
        {"threads=4294967297", "bad option 'threads=4294967297': threads takes a number from 0 to 1024"},
        {"deadline=0", "bad option 'deadline=0': deadline takes a number from 1 to 3600000"},
        {"deadline=2s", "bad option 'deadline=2s': deadline takes a number from 1 to 3600000"}};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        cr_assert_not(options_parse(&options, refusals[i][0], error), "%s", refusals[i][0]);
        cr_expect_str_eq(error, refusals[i][1]);
    }
}

Test(options, a_path_that_is_too_long_is_refused_and_not_cut)
{
    static char text[2 * PATH_MAX] = "out=";
    memset(text + strlen(text), 'a', PATH_MAX - 1);
    cr_assert(options_parse(&options, text, error));
    cr_expect_eq(strlen(options.out), PATH_MAX - 1);
    text[strlen(text)] = 'a';
    cr_expect_not(options_parse(&options, text, error));
}

Test(options, are_read_as_people_type_them)
{
    static const char *const texts[] = {
        "out=my runs:kernels=a,b:exitcode=3:replay=all",
        "out=my runs,kernels=a,b,exitcode=3,replay=all,",
        "kernels=a;b; exitcode=3; replay=all; out=my runs;",
        " out=my runs kernels=a b\texitcode=3  replay=all ",
        "# CI: a=b\nout=my runs  # poison=x\nkernels='a,b' #\nexitcode=3\nreplay=all # y",
        "--out=my runs --kernels=a,b --exitcode 3 --replay=all",
        "OUT = 'my runs' , Kernels= \"a,b\" : ExitCode ='3' Replay=ALL",
        "\xef\xbb\xbfout=my runs \r\nkernels=a,b\r\n\r\nexitcode=3\r\nreplay=all\r\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        cr_assert(options_parse(&options, texts[i], error), "%s: %s", texts[i], error);
        cr_expect_str_eq(options.out, "my runs", "%s", texts[i]);
        cr_expect_str_eq(options.kernels, "a,b", "%s", texts[i]);
        cr_expect(options.exit_status == 3 && options.all_launches, "%s", texts[i]);
    }
}

Test(options, a_path_keeps_what_does_not_start_an_option)
{
    static const char *const paths[][2] = {{"out=a,b;c d", "a,b;c d"},
                                           {"out=a,", "a,"},
                                           {"out=lr=0.1/it's #2", "lr=0.1/it's #2"},
                                           {"out=a --b", "a --b"},
                                           {"out=\"a:b, replay=all \"", "a:b, replay=all "},
                                           {"out='it''s \"x\"'", "it's \"x\""},
                                           {"out=~", "/home/me"},
                                           {"out='~/a b'", "/home/me/a b"},
                                           {"out=./~/a~", "./~/a~"},
                                           {"out=~a", "~a"}};
    setenv("HOME", "/home/me", true);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        cr_assert(options_parse(&options, paths[i][0], error), "%s", error);
        cr_expect_str_eq(options.out, paths[i][1]);
    }
    cr_assert(options_parse(&options, "skip=~:suppressions=~/a:cupti=~/b", error));
    cr_expect_str_eq(options.skip, "~");
    cr_expect_str_eq(options.suppressions, "/home/me/a");
    cr_expect_str_eq(options.cupti, "/home/me/b");
    unsetenv("HOME");
    cr_expect_not(options_set(&options, "out=~/a", error));
    cr_expect_str_eq(error, "bad option 'out=~/a': HOME is not set, so ~ names no folder");
}

Test(options, good_ones_apply_around_bad_ones)
{
    cr_assert_not(options_parse(&options, "replay=al:exitcode=3,deadline=0 launches=3-2 nosuch=1;out=found", error));
    cr_expect_str_eq(error, "bad option 'replay=al': write replay=sample|all");
    cr_expect_str_eq(options.out, "found");
    cr_expect(options.exit_status == 3 && !options.all_launches && options.deadline == 2000);
    cr_expect(options.launches[0] == 1 && options.launches[1] == ULLONG_MAX);
    static const char *const texts[] = {"exitcode=256", "exitcode=yes", "exitcode", "exitcode='3", "exit_code=3"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        cr_expect(!options_parse(&options, texts[i], error) && options.exit_status == 2, "%s", texts[i]);
}

Test(options, a_quoted_pair_is_read_back_exactly)
{
    static const char *const pieces[] = {"a", "/", ":",  ",", ";",  " ", "\t",       "\r",         "\n",
                                         "=", "'", "\"", "#", "\\", "%", "--poison", "replay=all", "\xef\xbb\xbf"};
    unsigned seed = 1;
    for (unsigned round = 0; round < 20000; round++) {
        char pair[128] = "out=", quoted[2 * sizeof pair], text[3 * sizeof pair], *end = pair + strlen(pair);
        for (int count = 1 + rand_r(&seed) % 8; count; count--)
            end = stpcpy(end, pieces[(size_t)rand_r(&seed) % COUNT_OF(pieces)]);
        cr_assert(options_quote(quoted, 2 * strlen(pair) + 3, pair));
        snprintf(text, sizeof text, "threads=2%c%s%s", ":,"[round % 2], quoted, round % 3 ? ":exitcode='3'" : "");
        cr_assert(options_parse(&options, text, error), "%s: %s", text, error);
        cr_assert_str_eq(options.out, pair + strlen("out="));
        cr_assert(options.threads == 2 && options.exit_status == (round % 3 ? 3 : 0) && !options.all_launches);
        cr_assert(options_quote(text, strlen(quoted) + 1, pair) && !options_quote(text, strlen(quoted), pair));
    }
}
