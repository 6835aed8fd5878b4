// reduction-identity: a min or max returned its starting value, although every input lay beyond it.
#include "blame/flow.h"
#include "blame/starts/starts.h"
#include "check/kinds.h"
#include "ieee/format.h"

#include <inttypes.h>
#include <string.h>

// How a starting value got into memory, or NULL.
static const struct trail *trail_into_memory(struct trial *trial, const struct suspect *suspect)
{
    const struct mark *stored = marks_at(&trial->map->starts, suspect->address);
    const struct write *upload = map_upload_at(trial->map, suspect->address);
    if (stored)
        return stored->trail;
    if (!upload)
        return NULL;
    return trail_on_host(trial->archive, NULL, upload->call, upload->event, suspect->start.value,
                         "the program wrote %s with %s", show(trial, suspect->start.value), upload->call.name);
}

static const char *source_of(struct trial *trial, const struct reduction *reduction)
{
    const char *site = show_site(trial, reduction->source & START_SITE);
    if (reduction->source & START_ARGUMENT)
        return "passed as an argument";
    if (reduction->source & START_IN_MEMORY)
        return arena_format(&trial->arena, "read from memory at %s", site);
    // A compiler moves a constant to where it is used.
    return strcmp(site, show_site(trial, reduction->displaced.where.site))
               ? arena_format(&trial->arena, "set at %s", site)
               : "a constant in the code";
}

// GCC's OpenACC and OpenMP start each private copy from a limit of their own when told that there are no infinities.
static bool is_compilers_choice(const struct trial *trial, const struct reduction *reduction, struct value start)
{
    const char *call = trial->launch->call.name;
    bool offloaded = call && (!strncmp(call, "GOACC_", strlen("GOACC_")) || !strncmp(call, "GOMP_", strlen("GOMP_")));
    return offloaded && !(reduction->source & (START_ARGUMENT | START_IN_MEMORY)) &&
           format_magnitude(start.type, start.bits) == number_largest(start.type, false);
}

static void describe(struct trial *trial, struct finding *finding, const struct suspect *suspect,
                     const struct reduction *reduction)
{
    struct start start = suspect->start;
    const char *name = number_limit_name(start.value.type, start.value.bits),
               *type = type_facts[reduction->nearest.type].name;
    const char *nearest = show(trial, reduction->nearest), *identity = start.lowest ? "INFINITY" : "-INFINITY";
    finding->message =
        lasting(trial, "%s over %" PRIu64 " values returned its starting value, which is not one of them",
                start.lowest ? "min" : "max", reduction->inputs);
    const char *remark = lasting(trial, "%s, %s", name ? name : show(trial, start.value), source_of(trial, reduction));
    if (finding->gpu.type == start.value.type && finding->gpu.bits == start.value.bits)
        finding->gpu_remark = remark;
    else
        add_detail(trial, finding, "start", "%s", remark);
    if (reduction->nearest.bits == reduction->farthest.bits)
        add_detail(trial, finding, "inputs", "%" PRIu64 " x %s%s (%s)", reduction->inputs, nearest[0] == 'i' ? "+" : "",
                   nearest, type);
    else
        add_detail(trial, finding, "inputs", "%" PRIu64 " from %s to %s (%s)", reduction->inputs, nearest,
                   show(trial, reduction->farthest), type);
    const struct instruction *instruction = instruction_at(trial, reduction->displaced.where.site);
    if (op_facts[instruction->op].class == CLASS_PURE)
        set_operands(finding, instruction, reduction->displaced.sources);
    finding->fix =
        finding->fault == FAULT_LIBRARY
            ? lasting(trial, "use the form of the reduction that takes a starting value, and pass %s", identity)
            : lasting(trial, "start the reduction at %s", identity);
    if (is_compilers_choice(trial, reduction, start.value)) {
        finding->fault = FAULT_BUILD_FLAG;
        finding->fix =
            lasting(trial, "build with -fno-finite-math-only (after -Ofast), so that a reduction clause starts at %s",
                    identity);
    }
}

static void try_suspect(struct trial *trial, const struct scope *scope, const struct suspect *suspect,
                        const uint8_t *exits)
{
    struct reduction reduction;
    struct changes changes = with_true_identity(trial, scope, suspect, exits, &reduction);
    if (reduction.inputs && scope != &trial->all && trial->all.replay.cost <= trial->budgets.recount) {
        changes_release(&changes);
        changes = with_true_identity(trial, scope = &trial->all, suspect, exits, &reduction);
    }
    if (reduction.inputs) {
        struct value value = suspect->start.value;
        struct cause cause = {&reduction_identity, reduction.displaced.where,
                              reduction.source & START_IN_MEMORY ? trail_into_memory(trial, suspect) : NULL,
                              .capped = format_is_zero(value.type, value.bits)};
        struct finding *finding = blame(trial, cause, &changes);
        if (finding) {
            describe(trial, finding, suspect, &reduction);
            ((struct chain *)finding)->start = suspect->start;
        }
        const struct mark *mark =
            changes_first(&changes) ? marks_at(&trial->marks, changes_first(&changes)->address) : NULL;
        if (mark)
            chain_of(mark->trail)->partly_marked |= scope != &trial->all || !trial->whole;
    }
    changes_release(&changes);
}

static bool meets_infinity(const struct trial *trial)
{
    LIST_EACH(occurrence, trial->all.replay.occurrences)
        if (occurrence->events & EVENT_SPECIAL && is_meeting(trial->kernel, occurrence->where.site))
            return true;
    return false;
}

static void search(struct trial *trial)
{
    bool reduces = has_meetings(trial->kernel),
         sentinel = find_sentinels(trial->kernel, trial->launch, &(struct value){0}, 1);
    if (!reduces && !sentinel)
        return;
    const struct scope *scope = trial_scope(trial,
                                            reduces && ((sentinel && !trial->launch->screening.done) ||
                                                        meets_infinity(trial) || trial->launch->screening.count)
                                                ? REACH_FOCUS
                                                : REACH_GLANCE,
                                            reduces ? "the search for reductions" : NULL);
    struct suspects suspects = find_suspects(trial, scope);
    bool is_dear =
        scope->count == 1 && scope->replay.cost > trial->budgets.one_start && !trial->launch->screening.count;
    for (unsigned i = 0; i < (is_dear ? MIN(suspects.count, 1) : suspects.count); i++)
        try_suspect(trial, scope, &suspects.items[i], suspects.exits);
    if (is_dear && suspects.count > 1)
        trial_leave_blocks(trial, "the search for reductions", "tried only the likeliest starting value");
}

// Where only some partial results of a reduction were looked into, the others that hold its starting value are taken
// to have come about in the same way. They lie on the pages that the launch reads.
static void put_for_equals(struct trial *trial, struct inputs *inputs, const struct mark *mark)
{
    struct mark equal = *mark;
    equal.range.start = mark->allocation.base;
    equal.range.end = equal.range.start + MIN(mark->allocation.size, trial->budgets.changed_pages * PAGE_BYTES);
    const uint8_t *page = NULL;
    EACH_ELEMENT(at, &equal, 0, UINT64_MAX) {
        page = offset_in_page(at) && at != equal.range.start ? page : snapshot_before(trial->snapshot, page_of(at));
        // Not mark_holds(), since only those that the replay goes on to read matter.
        if (page && !memcmp(page + offset_in_page(at), &mark->gpu.bits, type_size(mark->gpu.type)) &&
            !marks_at(&trial->map->marks, at))
            put_input(trial, &inputs->memory, at, mark->reference);
    }
}

// Following a reduction is slow, and most launches only overwrite its results. A later stage would let an infinity win.
static bool may_be_later_stage(struct trial *trial, const struct chain *chain, const struct inputs *inputs)
{
    bool in_integers = chain->start.in_integers;
    LIST_EACH(input, inputs->elements)
        in_integers |= !type_is_float(input->mark->gpu.type);
    if (in_integers || trial->all.replay.cost <= trial->budgets.later_stage)
        return true;
    struct memory winners = {0};
    LIST_EACH(input, inputs->elements) {
        enum type type = input->mark->gpu.type;
        put_input(trial, &winners, input->address,
                  (struct value){type, format_beyond(type) | (chain->start.lowest ? format_sign(type) : 0)});
    }
    struct replay replay;
    struct replay_request request = trial_request(trial, &trial->all);
    request.inputs = &winners;
    replay_run(&request, &replay);
    struct changes changes = changes_between(trial, &trial->all, &replay);
    bool moved = replay.ending || changes.words.count || changes_matter(&changes);
    changes_release(&changes);
    replay_release(&replay);
    memory_release(&winners);
    return moved;
}

// A partial result that loses in the next stage has washed out.
static void follow(struct trial *trial, struct chain *chain)
{
    struct inputs inputs = inputs_of(trial, chain);
    const struct mark *first = inputs.elements.items->mark;
    bool handed = false, fresh = inputs.trail->event == chain->latest_event;
    LIST_EACH(input, inputs.elements)
        handed =
            handed || launch_points_into(trial->launch, input->mark->allocation.base, input->mark->allocation.size);
    if (chain->partly_marked && first->gpu.bits == chain->start.value.bits)
        put_for_equals(trial, &inputs, first);
    struct result result = follow_values(trial, chain, &inputs,
                                         may_be_later_stage(trial, chain, &inputs) ? replay_with_true_identity : NULL);
    if (handed && trial->whole && result.ending != RESULT_INCOMPLETE)
        chain->washed_out = result.ending == RESULT_CLEAN && (chain->washed_out || fresh);
}

const struct kind reduction_identity = {
    .name = "reduction-identity",
    .summary = "A min or max returned its starting value, which is not one of its inputs",
    .search = search,
    .follow = follow,
};
