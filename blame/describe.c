#include "blame/describe.h"
#include "blame/tensors.h"
#include "kernel/ir/passes.h"

#include <ctype.h>
#include <string.h>

// An approximate division is a product with a reciprocal.
static bool uses_reciprocal(const struct kernel *kernel, uint32_t site)
{
    const struct instruction *code = kernel->code.items;
    for (unsigned i = 0; i < 2; i++) {
        uint32_t writer = site;
        while (writer && !instruction_writes(&code[writer - 1], code[site].sources[i].low))
            writer--;
        if (writer && code[writer - 1].op == OP_RECIPROCAL)
            return true;
    }
    return false;
}

// See struct fused_line. A math function of floats goes by its name for doubles.
static bool does(const struct kernel *kernel, uint32_t site, const char *deed)
{
    uint32_t routine = kernel->sites.items[site].routine;
    enum op op = kernel->code.items[site].op;
    if (!routine)
        return !strcmp(op_facts[op == OP_MULTIPLY && uses_reciprocal(kernel, site) ? OP_DIVIDE : op].name, deed);
    const char *name = kernel->routines.items[routine - 1].name;
    return !strncmp(name, deed, strlen(deed)) && (!name[strlen(deed)] || !strcmp(name + strlen(deed), "f"));
}

struct names names_at(const struct trial *trial, uint32_t site)
{
    const struct launch *launch = trial->launch;
    struct names names = launch->call.names;
    struct location location = site == NO_SITE ? (struct location){0} : trial->kernel->sites.items[site].location;
    // Helpers that are inlined into the kernel have lines too.
    bool is_generated = launch->fused_count && location.file && is_generated_path(location.file);
    for (size_t i = 0; site != NO_SITE && i < launch->fused_count; i++) {
        const struct fused_line *fused = &launch->fused[i];
        if (fused->deed ? does(trial->kernel, site, fused->deed) : is_generated && fused->line == location.line)
            names = names_refined(names, &fused->names);
    }
    return archive_names(trial->archive, names);
}

struct place place_of(struct trial *trial, uint32_t site)
{
    if (site == NO_SITE)
        return (struct place){.kernel = archive_text(trial->archive, trial->launch->kernel),
                              .names = names_at(trial, site)};
    const struct site *facts = &trial->kernel->sites.items[site];
    char *text = arena_copy(&trial->arena, facts->text ? facts->text : "", facts->text ? facts->text_size : 0),
         *end = text;
    for (const char *at = text; *at; at++)
        if (!isspace((unsigned char)*at))
            *end++ = *at;
        else if (end > text && end[-1] != ' ')
            *end++ = ' ';
    *end = '\0';
    struct location location = facts->location;
    return (struct place){archive_text(trial->archive, trial->launch->kernel),
                          {archive_text(trial->archive, location.file), location.line, location.column},
                          location.in_library,
                          archive_text(trial->archive, text),
                          names_at(trial, site)};
}

const struct trail *trail_at(struct trial *trial, const struct trail *previous, uint32_t site, struct value value,
                             const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = archive_text(trial->archive, arena_vformat(&trial->arena, format, arguments));
    va_end(arguments);
    struct place place = place_of(trial, site);
    place.source = users_line(&place, archive_call(trial->archive, trial->launch->call).source);
    return trail_extend(trial->archive, previous, (struct step){text, place, .value = value}, trial->launch->event);
}

const struct trail *trail_passing(struct trial *trial, const struct trail *previous, uint32_t site, struct value value,
                                  const char *text)
{
    struct trail *trail = (struct trail *)trail_at(trial, previous, site, value, "%s", text);
    trail->step.passes = true;
    return trail;
}

const struct trail *trail_of_upload(struct trial *trial, const struct write *upload, uint64_t address,
                                    struct value value)
{
    bool copied = upload->author == AUTHOR_UPLOAD,
         fresh = map_is_fresh_upload_but_for(trial->map, address, trial->launch);
    const char *element = copied && is_special(value)
                              ? arena_format(&trial->arena, " as element %llu",
                                             (unsigned long long)(address - upload->first) / type_size(value.type))
                              : "";
    struct trail *trail = (struct trail *)trail_on_host(
        trial->archive, NULL, upload->call, upload->event, value, "the program %s %s%s with %s%s",
        copied ? "uploaded" : "wrote", show(trial, value), element, upload->call.name,
        fresh || (copied && is_nan(value)) ? "" : ", unless a launch that was not replayed in full wrote it");
    // A kernel that made a NaN there would have raised a flag. One that stored a constant infinity need not have.
    trail->uploaded = copied && (fresh || is_nan(value));
    trail->supplied = is_nan(value);
    trail->tensor = copied ? map_element_at(trial->map, trial->archive, upload->call.names.operation, address) : NULL;
    return trail;
}

const char *lasting(struct trial *trial, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vformat(&trial->archive->arena, format, arguments);
    va_end(arguments);
    return text;
}

void add_detail(struct trial *trial, struct finding *finding, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LIST_ADD(finding->details, (struct detail){label, arena_vformat(&trial->archive->arena, format, arguments)});
    va_end(arguments);
}

const char *show(struct trial *trial, struct value value)
{
    return value_text(value, arena_allocate(&trial->arena, VALUE_TEXT_SIZE, 1));
}

static struct value operand_value(const struct instruction *instruction, const uint64_t *sources, unsigned index)
{
    enum type type =
        instruction->op == OP_ATOMIC && index < 2 ? instruction->type : instruction_source_type(instruction, index);
    return (struct value){type, type ? type_truncate(type, sources[index]) : 0};
}

void set_operands(struct finding *finding, const struct instruction *instruction, const uint64_t *sources)
{
    for (unsigned i = 0; i < COUNT_OF(finding->operands); i++)
        finding->operands[i] = operand_value(instruction, sources, i);
}

void show_integers_as(struct finding *finding, enum type type)
{
    if (!type_is_float(finding->gpu.type) && type_bits(finding->gpu.type) == type_bits(type))
        finding->gpu.type = finding->reference.type = type;
}

struct value result_under(const struct instruction *instruction, unsigned meanings, const uint64_t *sources)
{
    uint64_t results[MAX_RESULTS];
    unsigned events = 0;
    if (instruction->op == OP_ATOMIC)
        results[0] = evaluate_atomic(instruction, SPACE_GLOBAL, meanings, sources[0], sources[1], 0, &events);
    else
        evaluate(instruction, meanings, sources, results);
    return (struct value){instruction->type, type_truncate(instruction->type, results[0])};
}

static const char *infix_of(const struct instruction *instruction)
{
    static const char *const relations[] = {"unordered with", "<", "==", "<=", ">", "!=", ">=", "ordered with"};
    static const char *const signs[OP_COUNT] = {
        [OP_ADD] = "+",         [OP_SUBTRACT] = "-",     [OP_MULTIPLY] = "*", [OP_DIVIDE] = "/", [OP_REMAINDER] = "%",
        [OP_SHIFT_LEFT] = "<<", [OP_SHIFT_RIGHT] = ">>", [OP_AND] = "&",      [OP_OR] = "|",     [OP_XOR] = "^"};
    if (instruction->op == OP_ATOMIC)
        return instruction->mode == ATOMIC_ADD ? "+" : NULL;
    if (instruction->op != OP_COMPARE)
        return signs[instruction->op];
    // Source code has no comparison that holds for a NaN but `!=`: the compiler negated the one that was written.
    bool negated =
        instruction->mode & RELATION_UNORDERED && instruction->mode % 8 != (RELATION_LESS | RELATION_GREATER);
    return relations[(negated ? ~(unsigned)instruction->mode : instruction->mode) % 8];
}

const char *show_operation(struct trial *trial, const struct instruction *instruction, const uint64_t *sources)
{
    const char *operands[3] = {"", "", ""}, *text, *name = op_facts[instruction->op].name;
    unsigned count = 0;
    for (; count < 3 && operand_value(instruction, sources, count).type; count++)
        operands[count] = show(trial, operand_value(instruction, sources, count));
    bool only_saturates = instruction->op == OP_CONVERT && instruction->type == instruction->source_type &&
                          !(instruction->flags & FLAG_INTEGRAL);
    if (infix_of(instruction))
        text = arena_format(&trial->arena, "%s %s %s", operands[0], infix_of(instruction), operands[1]);
    else if (instruction->op == OP_MULTIPLY_ADD || instruction->op == OP_MULTIPLY_WIDE)
        text = arena_format(&trial->arena, "%s * %s + %s", operands[0], operands[1], operands[2]);
    else if (instruction->op == OP_RECIPROCAL)
        text = arena_format(&trial->arena, "1 / %s", operands[0]);
    else if (only_saturates)
        text = operands[0];
    else if (instruction->op == OP_CONVERT)
        text = arena_format(
            &trial->arena, "%s(%s)",
            instruction->type == instruction->source_type ? "round" : type_facts[instruction->type].name, operands[0]);
    else
        text = arena_format(&trial->arena, "%s(%s%s%s%s%s)", name, operands[0], count > 1 ? ", " : "", operands[1],
                            count > 2 ? ", " : "", operands[2]);
    return instruction->flags & FLAG_SATURATE && type_is_float(instruction->type)
               ? arena_format(&trial->arena, "saturate(%s)", text)
               : text;
}

const char *show_call(struct trial *trial, const struct routine *routine, const uint64_t *arguments)
{
    const char *texts[2] = {"...", "..."};
    for (unsigned i = 0; i < routine->argument_count; i++)
        if (routine->arguments[i].site != NO_SITE)
            texts[i] = show(trial, (struct value){routine->type, arguments[i]});
    bool two = routine->argument_count > 1;
    return arena_format(&trial->arena, "%s(%s%s%s)", routine->name, texts[0], two ? ", " : "", two ? texts[1] : "");
}

const char *show_site(struct trial *trial, uint32_t site)
{
    const struct site *facts = &trial->kernel->sites.items[site];
    if (!facts->location.file || !facts->location.line)
        return arena_format(&trial->arena, "`%s`", place_of(trial, site).instruction);
    const char *slash = strrchr(facts->location.file, '/');
    return arena_format(&trial->arena, "%s:%u", slash ? slash + 1 : facts->location.file, facts->location.line);
}

const char *show_thread(struct trial *trial, struct writer where)
{
    uint32_t thread[3], block[3];
    split_index(where.thread, trial->launch->block, thread);
    split_index(where.block, trial->launch->grid, block);
    return arena_format(&trial->arena, "thread (%u,%u,%u) of block (%u,%u,%u)", thread[0], thread[1], thread[2],
                        block[0], block[1], block[2]);
}

bool is_vendors(const struct launch *launch)
{
    return launch->call.name && !strncmp(launch->call.name, "libcu", strlen("libcu"));
}

bool is_prebuilt(const struct trial *trial, uint32_t site)
{
    struct location location = trial->kernel->sites.items[site].location;
    const char *caller = trial->launch->call.source.file, *ending = caller ? strrchr(caller, '.') : NULL;
    return !location.file &&
           (is_vendors(trial->launch) || (trial->kernel->machine_code && ending && !strcmp(ending, ".py")));
}

enum fault fault_at(const struct trial *trial, uint32_t site)
{
    if (is_vendors(trial->launch) && is_prebuilt(trial, site))
        return FAULT_LIBRARY;
    // torch.compile writes its kernels from the program's own lines.
    struct location location = trial->kernel->sites.items[site].location;
    return location.in_library && !(location.file && is_generated_path(location.file)) ? FAULT_LIBRARY : FAULT_PROGRAM;
}
