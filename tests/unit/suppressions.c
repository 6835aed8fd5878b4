#include "report/suppressions.h"
#include "check/kinds.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static struct finding finding = {.kind = &nan_born,
                                 .severity = SEVERITY_ERROR,
                                 .message = "a NaN\nkind: *",
                                 .place = {"_ZN2ns7softmaxIfEEvPT_", {"/home/a b/src/app[1].cu", 14, 3}}};

static bool covers(const char *text)
{
    struct suppressions suppressions = {0};
    const char *problem = suppressions_parse(&suppressions, text, strlen(text));
    cr_assert_null(problem, "%s", problem);
    bool covered = suppressions_cover(&suppressions, &finding);
    suppressions_release(&suppressions);
    return covered;
}

Test(suppressions, every_keyword_narrows_a_rule)
{
    static const char *const covering[] = {"kind: *",
                                           "kind: nan-*",
                                           "kind: *\nkernel: softmax",
                                           "kind: *\nkernel: ns::softmax<float>(float\\*)",
                                           "kind: *\nkernel: _ZN2ns*",
                                           "kind: *\nfile: src/app*.cu\nline: 14",
                                           "kind: *\nfile: /home/a b/*",
                                           "kind: race\nline: 3\nkind: nan-born\nline: 14"};
    static const char *const missing[] = {"",
                                          "kind: race",
                                          "kind: *\nkernel: soft",
                                          "kind: *\nfile: rc/app*.cu",
                                          "kind: *\nfile: *.cu\nline: 15",
                                          "kind: race\nline: 14\nkind: *\nline: 3"};
    for (size_t i = 0; i < COUNT_OF(covering); i++)
        cr_expect(covers(covering[i]), "%s", covering[i]);
    for (size_t i = 0; i < COUNT_OF(missing); i++)
        cr_expect_not(covers(missing[i]), "%s", missing[i]);
}

Test(suppressions, files_as_editors_save_them_read_like_clean_ones)
{
    cr_expect(covers("\xef\xbb\xbfKIND : NaN-Born \r\n\r\n  # why\r\n\tKernel:softmax\r\nLINE: 14"));
    cr_expect(covers("kind: nan-born\rline: 14\r"));
    cr_expect_not(covers("\xef\xbb\xbfKind: nan-born\r\n\r\nLine: 15\r\n"));
}

struct example {
    const char *text;
    bool covers;
};

static void expect_examples(const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++)
        cr_expect_eq(covers(examples[i].text), examples[i].covers, "%s", examples[i].text);
}

Test(suppressions, keywords_come_in_any_order_within_a_paragraph)
{
    static const struct example examples[] = {
        {"kernel: softmax\nkind: *", true},
        {"kernel: other\nkind: *", false},
        {"line: 14\nkind: race\n\n# why\nline: 3\nkind: *\nkernel: softmax", false},
        {"kind: race\nkernel: softmax\n\nkernel: other\nkind: *", false},
        {"kind: race\nkernel: other\n\nkernel: softmax\nkind: *", true},
        // Where each rule starts at its kind, blank lines mean nothing.
        {"kind: *\n\nkernel: other\n\nkind: race\n\nkernel: softmax", false},
        {"kind: *\n\nkernel: other\nkind: race\n\nkernel: softmax", false},
        {"kind: race\n\nkernel: other\nkind: *\n\nkernel: softmax", true}};
    expect_examples(examples, COUNT_OF(examples));
}

Test(suppressions, values_are_read_as_people_type_them)
{
    static const struct example examples[] = {{"kind: race, NAN-BORN # why", true},
                                              {"kind: \"race, nan-born\"", true},
                                              {"kind: race,inf-born # nan-born, *", false},
                                              {"kind: '*' # why\nkernel: \"softmax\"\nline: 14\t# it's, so", true},
                                              {"kind: *\nkernel: other, soft*", true},
                                              {"kind: *\nkernel: other*,soft*", true},
                                              {"kind: *\nkernel: 'other*', '*soft*'", true},
                                              {"kind: *\nkernel: 'other, softmax'", false},
                                              {"kind: *\nline: 3, 14", true},
                                              {"kind: *\nline: 3,15", false},
                                              {"kind: *\nfile: a.cu, app*.cu # why", true},
                                              {"kind: *\nfile: a.cu:3, app*.cu:14 #why", true},
                                              {"kind: *\nfile: a.cu:14, app*.cu:3", false},
                                              {"kind: *\nfile: ./src/app*.cu", true},
                                              {"kind: *\nfile: ./*", false},
                                              {"kind: *\nfile: ~/src/*", true},
                                              {"kind: *\nfile: ~/app*", false}};
    setenv("HOME", "/home/a b/", true);
    expect_examples(examples, COUNT_OF(examples));
}

Test(suppressions, commas_and_hashes_within_a_name_stay_in_its_pattern)
{
    static const struct example examples[] = {{"kind: *\nkernel: pool<float, 4>(float\\*, int)", true},
                                              {"kind: *\nkernel: *<float, 4>*", true},
                                              {"kind: *\nkernel: pool*, 4>*", true},
                                              {"kind: *\nkernel: pool*, 8>*", false},
                                              {"kind: *\nkernel: pool*, 4*", true},
                                              {"kind: *\nkernel: pool*, 8*", false},
                                              {"kind: *\nkernel: pool*, int)", true},
                                              {"kind: *\nkernel: pool*, long)", false},
                                              {"kind: *\nkernel: *, double*", false},
                                              {"kind: *\nkernel: *, *, *, *", false},
                                              {"kind: *\nkernel: 'pool*, int*'", true},
                                              {"kind: *\nfile: run #2/a,b.cu", true},
                                              {"kind: *\nfile: x,*.cu", false}};
    finding.place = (struct place){.kernel = "_Z4poolIfLi4EEvPT_i", .source = {"/run #2/a,b.cu", 14, 3}};
    expect_examples(examples, COUNT_OF(examples));
}

Test(suppressions, a_mistake_is_named_with_its_line)
{
    static const char *const mistakes[][2] = {
        {"\r\n\r\nkernel: a", "line 3: the rule has no kind"},
        {"kind: race\nfile: a\n\n# why\nkernel: b\nkind: *", "line 5: kernel: may belong to the rule above"},
        {"kernel: a\nkind: race\nkernel: b\nkind: *", "line 3: the rule already has a kernel"},
        {"kernel: a\nkind: race\nfile: b\nkind: *", "line 4: where kind: does not always come first"},
        {"kernel: a\nkind: race\n\nkind: *\n\nfile: b", "line 6: the rule has no kind"},
        {"kind: race, nan", "no kind of finding is called 'nan'"},
        {"kind: *\nkernel: a,", "line 2: kernel: has an empty item"},
        {"kind: *\nkernel: # none", "line 2: kernel: has no value"},
        {"kind: *\nfile: ''", "line 2: file: has no value"},
        {"kind: *\nkernel: reduce*, Max*", "line 2: the comma may part two kernels"},
        {"kind: *\nkernel: 'a", "line 2: a quote is not closed"},
        {"kind: *\nkernel: 'a' b", "line 2: put the quotes round a whole pattern"},
        {"kind: *\nline: 1,234", "line 2: the comma may part two lines"},
        {"kind: *\nfile: a.cu:1\nline: 2", "line 3: the rule already has a line"},
        {"kind: *\nfile: a.cu:1:2", "line 2: a rule cannot name a column"},
        {"kind: *\nfile: a.cu:1-2", "line 2: line: takes a number"},
        {"kind: *\nline: 1, 2\nfile: a.cu, b.cu", "line 3: it is unclear which line"},
        {"kind: nan", "no kind of finding is called 'nan'"},
        {"kind: *\nline: 0", "line 2: line: takes a number"},
        {"kind: *\nfile: a\nfile: b", "already has a file"},
        {"kind: *\nkernel:", "has no value"},
        {"nan-born", "write KEYWORD: VALUE"}};
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        struct suppressions suppressions = {0};
        const char *problem = suppressions_parse(&suppressions, mistakes[i][0], strlen(mistakes[i][0]));
        cr_expect(problem && strstr(problem, mistakes[i][1]), "%s: %s", mistakes[i][0], problem);
        cr_expect_eq(suppressions.rules.count, 0);
        suppressions_release(&suppressions);
    }
}

Test(suppressions, a_written_rule_covers_its_finding_and_no_other)
{
    char *text;
    size_t size;
    finding.place.source.file = "/src/'\033 a.cu,pp[1]*.cu :7";
    FILE *file = open_memstream(&text, &size);
    suppression_write(&finding, file);
    fclose(file);
    cr_expect(covers(text), "%s", text);
    finding.place.source.line++;
    cr_expect_not(covers(text), "%s", text);
    free(text);
}
