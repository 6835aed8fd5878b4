#include "check/kinds.h"
#include "report/words.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct arena arena;
static struct report report;
static struct finding finding;
static struct kernel_coverage kernel;

static void start(void)
{
    static const struct device device = {"A GPU", "GPU-1", "580", 0, 90};
    finding = (struct finding){.number = 1,
                               .kind = &reduction_identity,
                               .severity = SEVERITY_ERROR,
                               .message = "min returned its starting value",
                               .fix = "start at INFINITY",
                               .place = {"_Z8smallestPKfiPf", {"app.cu", 14, 3}},
                               .count = 1,
                               .launch_count = 1,
                               .gpu = {TYPE_F32, 0x7f7fffff},
                               .reference = {TYPE_F32, 0x7f800000},
                               .gpu_remark = "FLT_MAX",
                               .launch_ordinal = 1,
                               .kernel_launches = 9,
                               .device = &device,
                               .launched_by = {"cudaLaunchKernel", {"app.cu", 27, 0}, "main"}};
    kernel = (struct kernel_coverage){.kernel = finding.place.kernel, .launches = 9, .verdicts = {3, 2, 1, 3}};
    report.program = "app";
    LIST_ADD(report.entries, (struct entry){.finding = &finding});
    LIST_ADD(report.kernels, &kernel);
    sources_put(&report.sources, "app.cu", 14, "  if (a[i] < lowest)\r\n");
}

static void finish(void)
{
    report_release(&report);
    arena_release(&arena);
}

TestSuite(report, .init = start, .fini = finish);

static const char *written(void (*write)(struct report *, FILE *))
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    write(&report, file);
    fclose(file);
    const char *kept = arena_copy(&arena, text, size);
    free(text);
    return kept;
}

Test(report, text_reads_like_a_compilers_diagnostic)
{
    cr_expect_str_eq(written(report_write_text),
                     "app.cu:14:3: error: min returned its starting value [reduction-identity]\n"
                     "   14 |   if (a[i] < lowest)\n"
                     "      |   ^\n"
                     "   GPU    3.40282347e+38  0x7f7fffff  FLT_MAX\n"
                     "   IEEE   inf             0x7f800000\n"
                     "   in     smallest(float const*, int, float*), launch 1 of 9, A GPU, launched at app.cu:27\n"
                     "   moved  1 output in 1 launch\n"
                     "   fault  the program\n"
                     "   fix    start at INFINITY\n"
                     "fpwatch: 1 error. 9 launches: 6 replayed, 0 only screened for special values, 3 unchecked.\n"
                     "\nCoverage by kernel\n"
                     "smallest(float const*, int, float*): 9 launches, 3 exact, 2 bounded, 1 diverged, 3 unchecked\n");
}

Test(report, the_host_line_leads_when_no_device_line_is_the_users)
{
    finding.place.in_library = true;
    const char *text = written(report_write_text);
    cr_expect(strstr(text, "app.cu:27: error: ") == text && strstr(text, "   at     app.cu:14\n"), "%s", text);
}

Test(report, a_note_is_only_counted_in_text)
{
    finding.severity = SEVERITY_NOTE;
    cr_expect(strstr(written(report_write_text), "no errors or warnings, 1 note."));
    cr_expect_null(strstr(written(report_write_text), finding.message));
    cr_expect(strstr(written(report_write_html), finding.message));
}

Test(report, json_keeps_its_contract)
{
    json_t *root = json_loads(written(report_write_json), JSON_REJECT_DUPLICATES, NULL);
    const char *kind, *severity, *name, *file;
    int format, line, count, launches, scouted, replayed, exact, bounded, diverged, unchecked;
    cr_assert_eq(json_unpack(root, "{si s[{ss ss ss ss si si}!] s{si si si si si si si}}", "format", &format,
                             "findings", "kind", &kind, "severity", &severity, "kernel", &name, "file", &file, "line",
                             &line, "count", &count, "coverage", "launches", &launches, "scouted", &scouted, "replayed",
                             &replayed, "exact", &exact, "bounded", &bounded, "diverged", &diverged, "unchecked",
                             &unchecked),
                 0);
    cr_expect_str_eq(arena_format(&arena, "%d %s %s %s %s:%d %d", format, kind, severity, name, file, line, count),
                     "1 reduction-identity error smallest(float const*, int, float*) app.cu:14 1");
    cr_expect(launches == 9 && scouted == 0 && replayed == 6 && exact == 3 && bounded == 2 && diverged == 1 &&
              unchecked == 3);
    json_decref(root);
}

Test(report, hostile_text_stays_text_in_every_format)
{
    const char *hostile = "<script>'\"&\033[2J\xff\xc2\x9b\xe2\x80\xae%n\nnext";
    struct device device = {hostile, hostile, hostile, 0, 90};
    struct source_line line = {hostile, 1, 1};
    finding.message = finding.fix = finding.gpu_remark = kernel.kernel = report.program = hostile;
    finding.place = (struct place){hostile, line, false, hostile, {hostile, hostile, line, line, .has_step = true}};
    finding.launched_by = finding.read_by = (struct host_call){hostile, line, hostile, .range = hostile};
    finding.device = &device;
    finding.details.items = &(struct detail){hostile, hostile};
    finding.path.items = &(struct step){.text = hostile, .place = finding.place};
    kernel.reasons.items = &(struct reason){hostile, 3};
    finding.details.count = finding.path.count = kernel.reasons.count = 1;
    report.entries.items[0].capture = hostile;
    sources_put(&report.sources, hostile, 1, hostile);

    const char *text = written(report_write_text), *html = written(report_write_html);
    const char *json = written(report_write_json), *all = arena_format(&arena, "%s%s%s", text, html, json);
    for (const char *at = all; *at; at++)
        cr_assert(*at == '\n' || (*at >= ' ' && *at <= '~'), "byte %#x", (uint8_t)*at);
    cr_expect_null(strstr(all, "\nnext"));
    cr_expect(strstr(text, "<script>'\"&\\x1b[2J\\xff\\xc2\\x9b\\xe2\\x80\\xae%n\\x0anext"));
    cr_expect(!strstr(html, "<script>") && strstr(html, "&#60;script&#62;&#39;&#34;&#38;"));
    json_t *root = json_loads(json, 0, NULL);
    cr_expect_str_eq(json_string_value(json_object_get(root, "program")), printable(&arena, hostile));
    json_decref(root);
}

Test(report, other_scripts_are_left_as_they_are)
{
    cr_expect_str_eq(printable(&arena, "größe/最小.cu 🙂"), "größe/最小.cu 🙂");
    cr_expect_str_eq(printable(&arena, "\xe6\x9c"), "\\xe6\\x9c");
    cr_expect_str_eq(printable(&arena, "\xc0\xbc \xed\xa0\x80"), "\\xc0\\xbc \\xed\\xa0\\x80");
}

Test(report, source_files_are_opened_only_in_a_live_run)
{
    char path[] = "/tmp/fpwatch-test-XXXXXX";
    int file = mkstemp(path);
    dprintf(file, "\xef\xbb\xbfone\r\n\r\nthree");
    close(file);
    cr_expect_null(sources_line(&report.sources, path, 1));
    report.sources.from_disk = true;
    cr_expect_str_eq(sources_line(&report.sources, path, 1), "one");
    cr_expect_str_eq(sources_line(&report.sources, path, 3), "three");
    cr_expect_null(sources_line(&report.sources, path, 4));
    unlink(path);
}

Test(report, a_generic_kernel_is_named_by_its_operation)
{
    // The mangled forms of what PyTorch launches for a division and for a logarithm.
    const char *division =
        "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_13BinaryFunctorIfffNS0_15binary_internal"
        "10DivFunctorIfEEEESt5arrayIPcLm3EEEEviT0_T1_";
    const char *logarithm =
        "_ZN2at6native29vectorized_elementwise_kernelILi4EZZZNS0_15log_kernel_cudaERNS_18TensorIterator"
        "BaseEENKUlvE0_clEvENKUlvE0_clEvEUlfE_St5arrayIPcLm2EEEEviT0_T1_";
    cr_expect_str_eq(short_name(&arena, division), "vectorized_elementwise_kernel<BinaryFunctor, DivFunctor, ...>");
    cr_expect_str_eq(short_name(&arena, logarithm), "vectorized_elementwise_kernel<log_kernel_cuda, ...>");
    cr_expect_str_eq(bare_name(&arena, logarithm), "vectorized_elementwise_kernel");
}

static uint64_t id_at(const char *file, uint32_t line, const char *text)
{
    finding.place.source = (struct source_line){file, line, 1};
    sources_put(&report.sources, file, line, text);
    report.entries.items[0].id = 0;
    report_identify(&report);
    return report.entries.items[0].id;
}

Test(report, an_id_survives_a_move_but_not_another_line)
{
    uint64_t id = id_at("/one/app.cu", 14, "x = a / b;");
    cr_expect_eq(id_at("/another/app.cu", 90, "\tx = a/b;"), id);
    cr_expect_neq(id_at("/one/app.cu", 14, "x = b / a;"), id);
    finding.kind = &nan_born;
    cr_expect_neq(id_at("/one/app.cu", 14, "x = a / b;"), id);
    LIST_ADD(report.entries, (struct entry){.finding = &finding});
    report.entries.items[0].id = 0;
    report_identify(&report);
    cr_expect_neq(report.entries.items[0].id, report.entries.items[1].id);
}

Test(report, json_reads_back_as_it_was_written)
{
    finding.picture = &(struct picture){true, {1, 2, 3, 4, 5}, -7, 2, {9, 0, 8}, false, 3, {0, 6}};
    finding.read_by = (struct host_call){"cudaMemcpy", {"app.cu", 28, 0}, "main", .range = NULL};
    report_identify(&report);
    const char *json = written(report_write_json);
    report_release(&report);
    cr_assert_null(report_read_json(&report, json, strlen(json)));
    cr_expect_str_eq(written(report_write_json), json);
}
