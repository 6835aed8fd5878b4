// The report as plain text, laid out like a compiler's diagnostics.
#include "ieee/number.h"
#include "report/digits.h"
#include "report/model_words.h"
#include "report/outcome.h"
#include "report/words.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LABEL_WIDTH = 6, NUMBER_WIDTH = 5, LAYERS_NAMED = 6, TERMINAL_DIGIT_LINES = 60 };

struct printer {
    FILE *out;
    bool coloured;
    struct arena arena;
};

// SGR parameters.
static const char BOLD[] = "1", FAINT[] = "2", GREEN[] = "1;32";
static const char *const severity_styles[] = {"1;36", "1;35", "1;31"};

static bool takes_colour(FILE *out)
{
    const char *refusal = getenv("NO_COLOR");
    return takes_escapes(out) && !(refusal && *refusal);
}

// All text passes through here, so nothing from outside reaches the terminal as it came. The style may be NULL.
static void put(struct printer *printer, const char *style, const char *text)
{
    if (printer->coloured && style)
        fprintf(printer->out, "\033[%sm%s\033[m", style, printable(&printer->arena, text));
    else
        fputs(printable(&printer->arena, text), printer->out);
}

__attribute__((format(printf, 2, 3))) static void line(struct printer *printer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(printer->out, "%s\n", printable(&printer->arena, arena_vformat(&printer->arena, format, arguments)));
    va_end(arguments);
}

static void row(struct printer *printer, const char *label, const char *text)
{
    put(printer, FAINT, arena_format(&printer->arena, "   %-*s ", LABEL_WIDTH, label));
    line(printer, "%s", text);
}

static void excerpt(struct printer *printer, struct sources *sources, struct source_line source)
{
    const char *text = sources_line(sources, source.file, source.line);
    if (!text)
        return;
    line(printer, "%*u | %s", NUMBER_WIDTH, source.line, text);
    if (!source.column || source.column > strlen(text))
        return;
    int indent = 0;
    for (const char *at = printable(&printer->arena, arena_copy(&printer->arena, text, source.column - 1)); *at; at++)
        indent += (*at & 0xc0) != 0x80; // a character's later bytes take no room
    fprintf(printer->out, "%*s | %*s", NUMBER_WIDTH, "", indent, "");
    put(printer, GREEN, "^");
    fputc('\n', printer->out);
}

static void values(struct printer *printer, const struct finding *finding)
{
    const struct value values[] = {finding->gpu, finding->reference};
    const char *labels[] = {"GPU", "IEEE"}, *remarks[] = {finding->gpu_remark, finding->reference_remark};
    char texts[2][VALUE_TEXT_SIZE] = {"", ""};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (values[i].type)
            value_text(values[i], texts[i]);
    int width = (int)MAX(strlen(texts[0]), strlen(texts[1]));
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        if (values[i].type)
            row(printer, labels[i],
                arena_format(&printer->arena, "%-*s  %s%s%s", width, texts[i], bits_words(&printer->arena, values[i]),
                             remarks[i] ? "  " : "", remarks[i] ? remarks[i] : ""));
        else if (remarks[i])
            row(printer, labels[i], remarks[i]);
    }
}

static void write_finding(struct printer *printer, struct report *report, const struct entry *entry)
{
    const struct finding *finding = entry->finding;
    struct account account = account_of(&printer->arena, report, entry);
    put(printer, BOLD, arena_format(&printer->arena, "%s: ", account.where));
    put(printer, severity_styles[finding->severity],
        arena_format(&printer->arena, "%s: ", severity_names[finding->severity]));
    put(printer, BOLD, message_words(&printer->arena, finding));
    line(printer, " [%s]", finding->kind->name);
    excerpt(printer, &report->sources, account.lead);
    values(printer, finding);
    for (size_t i = 0; i < finding->path.count; i++)
        row(printer, i ? "" : "path",
            arena_format(&printer->arena, "%zu. %s", i + 1, step_words(&printer->arena, &finding->path.items[i])));
    LIST_EACH(each, account.rows)
        row(printer, each->label, each->text);
    if (finding->fix)
        row(printer, "fix", finding->fix);
    free(account.rows.items);
    arena_release(&printer->arena);
}

// The same warning in further layers is one row. Marks those as written.
static void write_other_layers(struct printer *printer, const struct report *report, size_t first, bool *written)
{
    const struct finding *finding = report->entries.items[first].finding;
    const char *modules = "";
    size_t count = 0;
    if (finding->severity != SEVERITY_WARNING || !finding->place.names.module)
        return;
    for (size_t i = first + 1; i < report->entries.count; i++) {
        const struct finding *other = report->entries.items[i].finding;
        if (!same_but_for_module(finding, other))
            continue;
        written[i] = true;
        if (count++ < LAYERS_NAMED)
            modules = arena_format(&printer->arena, "%s%s%s", modules, *modules ? ", " : "", other->place.names.module);
    }
    if (count > LAYERS_NAMED)
        modules = arena_format(&printer->arena, "%s and %zu more", modules, count - LAYERS_NAMED);
    if (count)
        row(printer, "also", arena_format(&printer->arena, "in %s", modules));
}

static void write_findings(struct printer *printer, struct report *report, size_t most, bool announced_too)
{
    size_t count = 0;
    bool *written = allocate(report->entries.count, sizeof *written);
    for (size_t i = 0; i < report->entries.count; i++) {
        const struct entry *entry = &report->entries.items[i];
        if (written[i] || entry->finding->severity == SEVERITY_NOTE || (entry->announced && !announced_too) ||
            count++ >= most)
            continue;
        write_finding(printer, report, entry);
        write_other_layers(printer, report, i, written);
    }
    free(written);
    if (count > most)
        line(printer, "fpwatch: %zu more are in report.txt", count - most);
    if (advice_words(report))
        line(printer, "fpwatch: %s", advice_words(report));
}

static void write_coverage(struct printer *printer, const struct kernel_coverage *kernel)
{
    struct arena *arena = &printer->arena;
    const char *counts = counted(arena, kernel->launches, "launch", "launches");
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        if (kernel->verdicts[i])
            counts = arena_format(arena, "%s, %" PRIu64 " %s", counts, kernel->verdicts[i], verdict_names[i]);
    if (kernel->scouted)
        counts = arena_format(arena, "%s, %" PRIu64 " only screened", counts, kernel->scouted);
    line(printer, "%s: %s", short_name(arena, kernel->kernel), counts);
    if (kernel->time.all)
        line(printer, "   about %s on the GPU, %s watched", duration_words(arena, kernel->time.all),
             share_words(arena, kernel->time.watched, kernel->time.all));
    if (kernel->blocks_replayed < kernel->blocks)
        line(printer, "   replayed %" PRIu64 " of those launches' %" PRIu64 " blocks", kernel->blocks_replayed,
             kernel->blocks);
    if (kernel->words_uncompared)
        line(printer, "   left %s uncompared", counted(arena, kernel->words_uncompared, "word", "words"));
    LIST_EACH(reason, kernel->reasons)
        line(printer, "   %" PRIu64 " unchecked: %s", reason->launches, reason->text);
    LIST_EACH(limit, kernel->limits)
        line(printer, "   in %" PRIu64 ": %s", limit->launches, limit->text);
    arena_release(arena);
}

static void write_digits(struct printer *printer, const struct report *report, size_t most)
{
    line_list lines = digits_lines(&printer->arena, report);
    for (size_t i = 0; i < MIN(lines.count, most); i++)
        line(printer, "%s", lines.items[i]);
    if (lines.count > most)
        line(printer, "fpwatch: the rest of this table is in report.txt");
    free(lines.items);
}

void report_announce(struct report *report, const struct entry *entry, FILE *out)
{
    write_finding(&(struct printer){.out = out, .coloured = takes_colour(out)}, report, entry);
    fflush(out);
}

void report_write_terminal(struct report *report, FILE *out, const char *html_path)
{
    struct printer printer = {.out = out, .coloured = takes_colour(out)};
    write_findings(&printer, report, html_path ? TERMINAL_FINDINGS_MAX : SIZE_MAX, false);
    write_digits(&printer, report, html_path ? TERMINAL_DIGIT_LINES : SIZE_MAX);
    const char *unchecked = unchecked_words(&printer.arena, report);
    if (unchecked)
        line(&printer, "fpwatch: %s", unchecked);
    line(&printer, "fpwatch: %s%s%s", summary_words(&printer.arena, report), html_path ? " Report: " : "",
         html_path ? html_path : "");
    arena_release(&printer.arena);
}

void report_write_text(struct report *report, FILE *out)
{
    struct printer printer = {.out = out};
    write_findings(&printer, report, SIZE_MAX, true);
    line(&printer, "fpwatch: %s", summary_words(&printer.arena, report));
    const char *time = gpu_time_words(&printer.arena, report);
    if (time)
        line(&printer, "%s", time);
    struct judgement judgement = report_judge(&printer.arena, report);
    if (judgement.gaps.count)
        fputs("\nGaps\n", out);
    LIST_EACH(gap, judgement.gaps)
        line(&printer, "   %s", gap->text);
    if (has_digits(report))
        fputc('\n', out);
    write_digits(&printer, report, SIZE_MAX);
    fputs(report->compared ? "\nThe runs compared\n" : "\nCoverage by kernel\n", out);
    for (size_t run = 0; report->compared && run < COUNT_OF(report->compared->names); run++)
        row(&printer, run ? "run B" : "run A", report->compared->names[run] ? report->compared->names[run] : "");
    LIST_EACH(kernel, report->kernels)
        write_coverage(&printer, *kernel);
    arena_release(&printer.arena);
}
