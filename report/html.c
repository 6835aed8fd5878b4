// The report as one HTML file, which needs no script and no network. Each part of the page is one function.
#include "check/kinds.h"
#include "report/compared.h"
#include "report/digits.h"
#include "report/html_style.h"
#include "report/model_words.h"
#include "report/outcome.h"
#include "report/page.h"

#include <fnmatch.h>
#include <stdlib.h>

// A browser's time goes with the number of elements, so a long report's later findings are closed, and then plain text.
// It lays out only the batches that are in sight.
enum { OPEN_FINDINGS = 20, DRAWN_FINDINGS = 300, BATCH_FINDINGS = 100 };

static void source(struct html_page *page, struct source_line guilty)
{
    if (!sources_line(&page->report->sources, guilty.file, guilty.line))
        return;
    emit(page, "<pre class=source tabindex=0>");
    EACH_LINE_AROUND(line, guilty.line) {
        const char *text = sources_line(&page->report->sources, guilty.file, (uint32_t)line);
        if (text)
            emit(page, "<span class='%s'><i>%lu</i>%s</span>", line == guilty.line ? "line guilty" : "line", line,
                 text);
    }
    emit(page, "</pre>\n");
}

// One field of a value, with the bits marked that are set in `differing`.
static void field(struct html_page *page, const char *name, uint64_t bits, uint64_t differing, unsigned end,
                  unsigned start)
{
    bool marking = false;
    emit(page, "<span class=%s title=%s>", name, name);
    for (unsigned bit = end; bit-- > start;) {
        if (marking != (differing >> bit & 1))
            emit(page, (marking = !marking) ? "<mark>" : "</mark>");
        emit(page, "%lu", bits >> bit & 1);
    }
    emit(page, marking ? "</mark></span>" : "</span>");
}

static void bits(struct html_page *page, struct value value, struct value other)
{
    uint64_t differing = other.type == value.type ? value.bits ^ other.bits : 0;
    unsigned end = type_bits(value.type), fraction_end = end - 1 - type_facts[value.type].exponent_bits;
    emit(page, "<code class=bits>");
    if (type_is_float(value.type)) {
        field(page, "sign", value.bits, differing, end, end - 1);
        field(page, "exponent", value.bits, differing, end - 1, fraction_end);
        field(page, "fraction", value.bits, differing, fraction_end, 0);
    } else {
        field(page, "integer", value.bits, differing, end, 0);
    }
    emit(page, "</code>");
}

static void value_row(struct html_page *page, const char *label, struct value value, struct value other,
                      const char *remark)
{
    char text[VALUE_TEXT_SIZE];
    if (!value.type && !remark)
        return;
    emit(page, "<dt>%s<dd>", label);
    if (value.type)
        emit(page, "<code><b>%s</b> %s</code> ", value_text(value, text), bits_words(&page->arena, value));
    emit(page, "%s\n", remark);
    if (value.type)
        bits(page, value, other);
}

static void path(struct html_page *page, const struct finding *finding)
{
    if (!finding->path.count)
        return;
    emit(page, "<dt>path<dd><ol class=path>");
    LIST_EACH(step, finding->path)
        emit(page, "<li>%s", step_words(&page->arena, step));
    if (finding->read_by.name)
        emit(page, "<li>the host read it in %s", finding->read_by.name);
    emit(page, "</ol>\n");
}

// A path as one word of a command that may be pasted into a shell.
static const char *shell_word(struct arena *arena, const char *path)
{
    const char *prefix = *path == '-' ? "./" : "";
    bool plain = fnmatch("+([[:alnum:]_./+,=-])", path, FNM_EXTMATCH) == 0;
    char *word = arena_allocate(arena, strlen(path) * strlen("'\\''") + 1, 1), *end = word;
    for (; *path; path++)
        end = *path == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, path, 1);
    return arena_format(arena, plain ? "%s%s" : "%s'%s'", prefix, word);
}

static void drawn(struct html_page *page, const struct entry *entry, const struct account *account)
{
    const struct finding *finding = entry->finding;
    const char *id = id_words(&page->arena, entry->id);
    source(page, account->lead);
    emit(page, "<dl>\n");
    value_row(page, "GPU", finding->gpu, finding->reference, finding->gpu_remark);
    value_row(page, "IEEE", finding->reference, finding->gpu, finding->reference_remark);
    path(page, finding);
    LIST_EACH(row, account->rows)
        emit(page, "<dt>%s<dd>%s\n", row->label, row->text);
    if (finding->fix)
        emit(page, "<dt>fix<dd><b>%s</b>\n", finding->fix);
    if (finding->tensor)
        page_draw_tensor(page, finding->tensor);
    if (finding->growth)
        page_draw_growth(page, finding->growth);
    if (finding->picture)
        page_draw(page, finding->picture);
    emit(page, "<dt>id<dd><code>%s</code>\n", id);
    if (entry->capture)
        emit(page, "<dt>again<dd><code>fpwatch trace %s --finding %s</code>\n",
             shell_word(&page->arena, entry->capture), id);
    emit(page, "</dl>");
}

// As the terminal has it, without its first line.
static void plain(struct html_page *page, const struct entry *entry)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return;
    report_announce(page->report, entry, stream);
    fclose(stream);
    char *rest = text;
    strsep(&rest, "\n");
    emit(page, "<pre>");
    while (rest && *rest)
        emit(page, "%s\n", strsep(&rest, "\n"));
    emit(page, "</pre>");
    free(text);
}

static void entry(struct html_page *page, const struct entry *entry, size_t rank)
{
    const struct finding *finding = entry->finding;
    struct account account = account_of(&page->arena, page->report, entry);
    const char *severity = severity_names[finding->severity], *kind = finding->kind->name;
    emit(page, "<details id=%s class='finding %s %s'%s>", id_words(&page->arena, entry->id), severity, kind,
         finding->severity != SEVERITY_NOTE && rank < OPEN_FINDINGS ? " open" : "");
    emit(page, "<summary><span class=severity>%s</span> <b>%s</b><span class=where>%s [%s]</span></summary>", severity,
         message_words(&page->arena, finding), account.where, kind);
    if (rank < DRAWN_FINDINGS)
        drawn(page, entry, &account);
    else
        plain(page, entry);
    emit(page, "</details>\n");
    free(account.rows.items);
    arena_release(&page->arena);
}

// The style sheet hides the findings of a box that is not ticked.
static void filter(struct html_page *page, const char *name, uint64_t count)
{
    if (count)
        emit(page,
             "<input type=checkbox id=show-%s checked><label for=show-%s>%s <b>%lu</b></label>\n"
             "<style>#show-%s:not(:checked) ~ .batch > .%s { display: none }</style>\n",
             name, name, name, count, name, name);
}

static void findings(struct html_page *page)
{
    const struct report *report = page->report;
    struct totals totals = report_totals(report);
    uint64_t of_kind[KIND_COUNT] = {0};
    if (!report->entries.count)
        return;
    LIST_EACH(each, report->entries)
        of_kind[kind_index(each->finding->kind->name)]++;
    emit(page, "<h2>Findings</h2>\n<section>\n");
    for (int severity = SEVERITY_ERROR; severity >= SEVERITY_NOTE; severity--)
        filter(page, severity_names[severity], totals.findings[severity]);
    emit(page, "<br>");
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        filter(page, kinds[kind]->name, of_kind[kind]);
    emit(page, "<p class=bits>Bits: <span class=sign>sign</span><span class=exponent>exponent</span>"
               "<span>fraction</span> <mark>where the GPU and IEEE differ</mark></p>\n");
    for (size_t first = 0; first < report->entries.count; first += BATCH_FINDINGS) {
        emit(page, "<div class=batch>\n");
        for (size_t i = first; i < MIN(first + BATCH_FINDINGS, report->entries.count); i++)
            entry(page, &report->entries.items[i], i);
        emit(page, "</div>\n");
    }
    emit(page, "</section>\n");
}

static void kernel(struct html_page *page, const struct kernel_coverage *kernel)
{
    emit(page, "<tr><td><code title='%s'>%s</code>", demangled(&page->arena, kernel->kernel),
         short_name(&page->arena, kernel->kernel));
    LIST_EACH(reason, kernel->reasons)
        emit(page, "<small>%lu unchecked: %s</small>", reason->launches, reason->text);
    LIST_EACH(limit, kernel->limits)
        emit(page, "<small>in %lu: %s</small>", limit->launches, limit->text);
    emit(page, "<td>%lu", kernel->launches);
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        emit(page, "<td>%lu", kernel->verdicts[i]);
    emit(page, "<td>%lu", kernel->scouted);
    if (kernel->time.all)
        emit(page, "<td>%s<td>%s", duration_words(&page->arena, kernel->time.all),
             share_words(&page->arena, kernel->time.watched, kernel->time.all));
    else
        emit(page, "<td><td>");
    emit(page, "<td>%lu of %lu<td>%lu of %lu\n", kernel->blocks_replayed, kernel->blocks, kernel->words_compared,
         kernel->words_compared + kernel->words_uncompared);
    arena_release(&page->arena);
}

static void coverage(struct html_page *page)
{
    if (!page->report->kernels.count)
        return;
    const char *time = gpu_time_words(&page->arena, page->report);
    emit(page, "<h2 id=coverage>Coverage</h2>\n");
    if (time)
        emit(page, "<p>%s\n", time);
    emit(page, "<div class=wide tabindex=0><table>\n<tr><th>kernel<th>launches");
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        emit(page, "<th>%s", verdict_names[i]);
    emit(page, "<th>only screened<th>GPU time<th>time watched<th>blocks replayed<th>words compared\n");
    LIST_EACH(each, page->report->kernels)
        kernel(page, *each);
    emit(page, "</table></div>\n");
}

void report_write_html(struct report *report, FILE *out)
{
    struct html_page page = {.out = out, .report = report};
    const char *program = report->program ? report->program : "";
    fprintf(out,
            "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
            "<meta name=viewport content='width=device-width, initial-scale=1'>\n"
            "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
            "<style>\n%s</style>\n",
            html_style);
    emit(&page, "<title>fpwatch: %s</title>\n<main>\n<h1>fpwatch: %s</h1>\n<p>%s <a href=#coverage>Coverage</a>\n",
         program, program, summary_words(&page.arena, report));
    struct judgement judgement = report_judge(&page.arena, report);
    LIST_EACH(gap, judgement.gaps)
        emit(&page, gap == judgement.gaps.items ? "<h2>Gaps</h2>\n<p>%s.\n" : "<p>%s.\n", gap->text);
    if (advice_words(report))
        emit(&page, "<p>Hint: %s.\n", advice_words(report));
    findings(&page);
    page_draw_compared(&page);
    page_draw_digits(&page);
    coverage(&page);
    emit(&page, "</main>\n</html>\n");
    arena_release(&page.arena);
}
