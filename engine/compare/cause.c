// Why two works differ. Each function here tries one cause, and they are tried in the order of the table at the end.
#include "check/kinds.h"
#include "check/kinds/differences.h"
#include "engine/compare/explain.h"

#include <string.h>

static bool conclude(struct inquiry *inquiry, enum difference_cause cause, const char *reason, const char *fix)
{
    inquiry->cause = cause;
    inquiry->reason = reason;
    inquiry->fix = fix;
    return true;
}

static enum deed deed_of(const struct inquiry *inquiry)
{
    return inquired_site(inquiry, inquiry->lead)->deed;
}

static bool blame_lone_work(struct inquiry *inquiry, unsigned run, const struct work_record *work)
{
    inquiry->pair = (struct pair){.gap = inquiry->pair.gap};
    inquiry->pair.works[inquiry->lead = run] = work;
    inquiry->has_moved = true;
    enum deed deed = deed_of(inquiry);
    return conclude(inquiry, deed == DEED_UPLOAD || deed == DEED_FILL ? DIFFERENCE_INPUT : DIFFERENCE_CODE,
                    arena_format(inquiry->arena, "only run %c makes this %s, and later results differ by it",
                                 run_letter(run), deed_names[deed]),
                    NULL);
}

static bool is_lone(const struct inquiry *inquiry, unsigned run, const struct work_record *work)
{
    return work && standing_of(inquiry->alignment, run, work) == STANDING_ALONE &&
           site_of_work(inquiry->alignment->runs[run], work)->deed != DEED_DOWNLOAD;
}

// Whether the digests show that the launch found an array different. Blames who left it so, if only one run has that
// work.
static bool has_other_arrays(struct inquiry *inquiry, bool *is_blamed)
{
    const struct work_record *work = inquiry->pair.works[0];
    bool differs = false;
    for (uint32_t i = 0; i < work->output_count && !*is_blamed; i++) {
        const struct digest *a = &work->outputs[i],
                            *b = counterpart_of(inquiry->alignment->runs, inquiry->pair.works, a);
        if (!b || !a->has_before || !b->has_before || a->before == b->before || (!is_changed(a) && digests_agree(a, b)))
            continue;
        differs = true;
        for (unsigned run = 0; run < RUNS && !*is_blamed && a->garbage == b->garbage; run++) {
            const struct work_record *writer =
                writer_of_value(inquiry->alignment->runs[run], inquiry->pair.works[run], (run ? b : a)->before);
            *is_blamed = is_lone(inquiry, run, writer) && blame_lone_work(inquiry, run, writer);
        }
    }
    return differs;
}

static const struct work_record *latest_lone_work(const struct inquiry *inquiry, unsigned run)
{
    for (const struct work_record *work = inquiry->pair.works[run];
         work-- > inquiry->alignment->runs[run]->works.items;)
        if (is_lone(inquiry, run, work))
            return work;
    return NULL;
}

static bool try_transfer(struct inquiry *inquiry)
{
    enum deed deed = deed_of(inquiry);
    if (deed == DEED_LAUNCH || inquiry->inherits)
        return deed != DEED_LAUNCH;
    if (deed == DEED_UPLOAD || deed == DEED_FILL)
        return conclude(inquiry, DIFFERENCE_INPUT,
                        deed == DEED_UPLOAD ? "the host uploaded other values"
                                            : "the host filled memory with another value",
                        "look on the host: at its seeds, at the order of its data, and at its own arithmetic");
    for (unsigned run = 0; run < RUNS && inquiry->pair.outputs[0]; run++) {
        const struct work_record *writer =
            writer_of_value(inquiry->alignment->runs[run], inquiry->pair.works[run], inquiry->pair.outputs[run]->value);
        if (is_lone(inquiry, run, writer))
            return blame_lone_work(inquiry, run, writer);
    }
    for (unsigned run = 0; run < RUNS; run++)
        if (latest_lone_work(inquiry, run))
            return blame_lone_work(inquiry, run, latest_lone_work(inquiry, run));
    return conclude(inquiry, DIFFERENCE_UNKNOWN,
                    arena_format(inquiry->arena, "this %s moves other values, and no digest shows what wrote them",
                                 deed_names[deed]),
                    NULL);
}

static void stand_at_parting(struct inquiry *inquiry)
{
    const struct both_sides *both = &inquiry->evidence->both;
    if (!has_true_replays(inquiry) || !both->first[0] || both->writers[0].site == NO_SITE ||
        both->writers[1].site == NO_SITE)
        return;
    find_parting(both, inquiry->partings);
    uint32_t own = inquiry->partings[inquiry->lead].where.site, other = inquiry->partings[!inquiry->lead].where.site;
    if (own == NO_SITE && other != NO_SITE && !inquired_site(inquiry, !inquiry->lead)->is_generated)
        inquiry->lead = !inquiry->lead;
    own = inquiry->partings[inquiry->lead].where.site;
    inquiry->site = own != NO_SITE ? own : both->writers[inquiry->lead].site;
}

static bool try_other_kernels(struct inquiry *inquiry)
{
    if (launch_alike(inquiry->alignment->runs, inquiry->pair.works))
        return false;
    if (!is_split(inquiry))
        stand_at_parting(inquiry);
    return conclude(inquiry, DIFFERENCE_CODE, "they launch different kernels for the same result",
                    "give both runs the same kernel, or allow for rounding with --tolerance");
}

static bool is_all_accounted_for(const struct inquiry *inquiry)
{
    LIST_EACH(pair, inquiry->alignment->pairs)
        if (pair->works[0] < inquiry->pair.works[0] && pair->accord >= ACCORD_UNKNOWN)
            return false;
    return !inquiry->evidence->launches[0];
}

// Whether the array at this address of the second run held other bytes in the two runs when it was allocated. Of a
// framework's tensors that is not known.
static bool holds_other_garbage(const struct inquiry *inquiry, uint64_t address)
{
    const struct work_record *const *again = inquiry->evidence->again;
    const struct recording *runs[RUNS] = {inquiry->seconds[0].alignment.runs[1], inquiry->seconds[1].alignment.runs[1]};
    for (uint32_t i = 0; i < again[0]->output_count && !inquired_site(inquiry, 0)->call.names.has_step; i++) {
        const struct digest *a = &again[0]->outputs[i], *b = counterpart_of(runs, again, a);
        if (b && address - a->address < a->size)
            return a->garbage != b->garbage;
    }
    return false;
}

static bool try_other_memory(struct inquiry *inquiry)
{
    struct evidence *evidence = inquiry->evidence;
    bool is_blamed = false;
    if (inquiry->inherits)
        return false;
    if (!has_true_replays(inquiry))
        return has_other_arrays(inquiry, &is_blamed) && is_blamed;
    uint64_t address = memory_that_matters(&evidence->both),
             addresses[RUNS] = {address, translate(&evidence->both, address)};
    if (!address)
        return false;
    for (unsigned run = 0; run < RUNS && !holds_other_garbage(inquiry, address); run++) {
        const struct work_record *writer =
            second_run_writer(&inquiry->seconds[run], evidence->again[run], addresses[run]);
        if (is_lone(inquiry, run, writer))
            return blame_lone_work(inquiry, run, writer);
    }
    struct allocation allocation = {0};
    snapshot_allocation(evidence->sides[0].trial.snapshot, address, &allocation);
    inquiry->site = reader_of(&evidence->sides[inquiry->lead], addresses[inquiry->lead]);
    if (allocation.host_visible)
        return conclude(inquiry, DIFFERENCE_INPUT, "the host left other values in managed or mapped memory", NULL);
    if (inquiry->pair.works[0]->is_crowded || inquiry->pair.works[1]->is_crowded)
        return false;
    if (!is_all_accounted_for(inquiry))
        return conclude(inquiry, DIFFERENCE_UNKNOWN,
                        "this launch reads other values, and no digest shows what wrote them", NULL);
    return conclude(inquiry, DIFFERENCE_UNINITIALISED, "an output depends on memory that neither run has written",
                    "write or clear the memory before this launch");
}

static uint64_t code_of_run(const struct inquiry *inquiry, unsigned run)
{
    uint64_t recorded = inquired_site(inquiry, run)->code;
    return recorded || !inquired_side(inquiry, run) ? recorded : inquired_side(inquiry, run)->fingerprint;
}

// Where the replays agree although the GPUs did not, the difference in the code is not to blame.
static bool try_other_code(struct inquiry *inquiry)
{
    uint64_t codes[RUNS] = {code_of_run(inquiry, 0), code_of_run(inquiry, 1)};
    if (!codes[0] || !codes[1] || codes[0] == codes[1] ||
        (has_true_replays(inquiry) && inquiry->evidence->both.replays_agree))
        return false;
    stand_at_parting(inquiry);
    return conclude(inquiry, DIFFERENCE_CODE, "the kernel's code differs",
                    "build both alike (-fmad, -use_fast_math, the toolkit), or allow for rounding with --tolerance");
}

static bool try_other_shape(struct inquiry *inquiry)
{
    const struct launch_site *a = inquired_site(inquiry, 0), *b = inquired_site(inquiry, 1);
    if (memcmp(a->grid, b->grid, sizeof a->grid) == 0 && memcmp(a->block, b->block, sizeof a->block) == 0)
        return false;
    stand_at_parting(inquiry);
    return conclude(inquiry, DIFFERENCE_SHAPE, "the grid or the block differs, and with it the order of the arithmetic",
                    "launch both with one shape, or allow for rounding with --tolerance");
}

static const struct finding *finding_of(const struct run_side *side, const struct kind *kind)
{
    for (size_t i = 0; side && i < side->judge.findings.count; i++)
        if (side->judge.findings.items[i]->kind == kind)
            return side->judge.findings.items[i];
    return NULL;
}

static bool try_other_arguments(struct inquiry *inquiry)
{
    const struct evidence *evidence = inquiry->evidence;
    bool differ = has_true_replays(inquiry) && arguments_matter(&evidence->both);
    // A hash of the parameters takes in their padding too, so it counts only where nothing else can be at fault.
    if (!differ && !(has_true_replays(inquiry) && evidence->both.first[0]) && !inquiry->inherits)
        differ = inquiry->pair.works[0]->arguments != inquiry->pair.works[1]->arguments &&
                 !inquired_site(inquiry, 0)->has_atomics && !finding_of(inquired_side(inquiry, inquiry->lead), &race);
    if (differ)
        stand_at_parting(inquiry);
    return differ && conclude(inquiry, DIFFERENCE_INPUT, "the host passed the kernel other arguments",
                              "look on the host, at what this launch is given");
}

static bool stand_at_finding(struct inquiry *inquiry, const struct kind *kind)
{
    for (unsigned run = 0; run < RUNS; run++) {
        inquiry->found = finding_of(inquired_side(inquiry, run), kind);
        if (inquiry->found) {
            inquiry->lead = run;
            return true;
        }
    }
    return false;
}

static bool try_wrong_result(struct inquiry *inquiry)
{
    if (!stand_at_finding(inquiry, &wrong_result))
        return false;
    bool is_assembler = side_at_fault(&inquiry->evidence->sides[inquiry->lead].trial) == SIDE_ASSEMBLER;
    return conclude(inquiry, is_assembler ? DIFFERENCE_CODE : DIFFERENCE_HARDWARE,
                    arena_format(inquiry->arena,
                                 is_assembler ? "run %c's machine code does not do what its PTX says"
                                              : "run %c's GPU stored a value that the kernel's code cannot produce",
                                 run_letter(inquiry->lead)),
                    "`fpwatch run` on that GPU captures the launch, and `fpwatch rerun` tries it on others");
}

static bool try_race(struct inquiry *inquiry)
{
    return stand_at_finding(inquiry, &race) &&
           conclude(inquiry, DIFFERENCE_RACE, inquiry->found->message, inquiry->found->fix);
}

static bool try_order(struct inquiry *inquiry)
{
    inquiry->lead = inquired_side(inquiry, inquiry->lead) || !inquired_side(inquiry, !inquiry->lead) ? inquiry->lead
                                                                                                     : !inquiry->lead;
    const struct run_side *side = inquired_side(inquiry, inquiry->lead);
    const struct replay *replay = side && !side->problem ? &side->trial.all.replay : NULL;
    uint32_t site = side ? ordered_atomic_in(side->trial.kernel) : NO_SITE;
    if (side ? site == NO_SITE ||
                   (replay && side->trial.whole && side->verdict == VERDICT_EXACT && !replay->sums.entries.count)
             : !inquired_site(inquiry, inquiry->lead)->has_atomics)
        return false;
    const struct atomic_sum *sum =
        replay ? table_get(&replay->sums, inquiry->evidence->both.first[inquiry->lead]) : NULL;
    if (!sum && replay && replay->sums.entries.count)
        sum = replay->sums.entries.items[0].value;
    inquiry->site = sum ? sum->first.site : site;
    return conclude(inquiry, DIFFERENCE_ORDER, "atomics met in another order",
                    inquired_site(inquiry, inquiry->lead)->call.names.op
                        ? "call torch.use_deterministic_algorithms(True), or allow for rounding with --tolerance"
                        : "combine the values in a fixed order, or allow for rounding with --tolerance");
}

// Volatile accesses are left out of the search for races, since programs order threads with them.
static bool try_unordered_threads(struct inquiry *inquiry)
{
    const struct run_side *side = inquired_side(inquiry, inquiry->lead);
    return side && !side->problem && side->trial.all.replay.depends_on_order &&
           kernel_communicates(side->trial.kernel) && !inquiry->inherits &&
           conclude(inquiry, DIFFERENCE_RACE, "threads read what others write, in an order that the GPU chooses", NULL);
}

static bool try_streams(struct inquiry *inquiry)
{
    return (inquiry->pair.works[0]->is_crowded || inquiry->pair.works[1]->is_crowded) &&
           conclude(inquiry, DIFFERENCE_RACE,
                    "work in another stream uses the same array, and no call is known to order the two",
                    "`fpwatch run` names the two launches; order them with an event");
}

// PTX leaves it to the assembler whether to fuse a multiply and an add, and to the GPU how to approximate.
static bool try_other_machine_code(struct inquiry *inquiry)
{
    const struct device *a = inquiry->alignment->runs[0]->device, *b = inquiry->alignment->runs[1]->device;
    const struct evidence *evidence = inquiry->evidence;
    bool is_assembled_otherwise = has_true_replays(inquiry) && !inquiry->inherits && evidence->both.first[0] &&
                                  !evidence->both.replays_agree && evidence->sides[0].trial.kernel->fusions.count;
    if (!is_assembled_otherwise && (!a || !b || a->architecture == b->architecture))
        return false;
    stand_at_parting(inquiry);
    return conclude(inquiry, DIFFERENCE_CODE,
                    is_assembled_otherwise ? "the same PTX became other machine code"
                                           : "GPUs of two architectures run different machine code",
                    "build with -fmad=false and without fast math, or allow for rounding with --tolerance");
}

// One run's second time was replayed in full, bit for bit, and wrote what one first time did and the other did not.
static bool try_passing_fault(struct inquiry *inquiry)
{
    const struct evidence *evidence = inquiry->evidence;
    bool is_blamed = false;
    if (inquiry->inherits || inquiry->pair.works[0]->arguments != inquiry->pair.works[1]->arguments ||
        !inquiry->pair.outputs[0] || !inquiry->pair.outputs[0]->has_before || !code_of_run(inquiry, 0) ||
        has_other_arrays(inquiry, &is_blamed) || !is_all_accounted_for(inquiry))
        return is_blamed;
    for (unsigned run = 0; run < RUNS; run++) {
        const struct run_side *side = inquired_side(inquiry, run);
        if (!side || side->problem || !side->trial.whole || side->verdict != VERDICT_EXACT ||
            !evidence->comes_again[run])
            continue;
        const struct recording *runs[RUNS] = {inquiry->alignment->runs[!run],
                                              &inquiry->seconds[run].process->recording};
        if (!evidence->repeats[run] &&
            pair_of(runs, inquiry->pair.works[!run], evidence->again[run]).accord != ACCORD_SAME)
            continue;
        unsigned wrong = evidence->repeats[run] ? !run : run;
        if (evidence->repeats[wrong])
            continue;
        return conclude(
            inquiry, DIFFERENCE_HARDWARE,
            arena_format(inquiry->arena, "run %c's GPU stored what the same code does not give from the same inputs",
                         run_letter(wrong)),
            "record on that GPU again, and on another; `fpwatch run --replay=all` checks each launch against its code");
    }
    return false;
}

static bool (*const CAUSES[])(struct inquiry *) = {
    try_transfer,        try_other_kernels,      try_other_memory, try_other_code, try_other_shape,
    try_other_arguments, try_wrong_result,       try_race,         try_order,      try_unordered_threads,
    try_streams,         try_other_machine_code, try_passing_fault};

// A generated kernel stands for many of the user's operators, so the other run names the place better.
void find_cause(struct inquiry *inquiry)
{
    inquiry->site = inquiry->partings[0].where.site = inquiry->partings[1].where.site = NO_SITE;
    bool generated[RUNS] = {inquired_site(inquiry, 0)->is_generated, inquired_site(inquiry, 1)->is_generated};
    inquiry->lead = generated[0] != generated[1] ? generated[0] : !inquiry->has_command[0] && inquiry->has_command[1];
    for (size_t i = 0; i < COUNT_OF(CAUSES); i++)
        if (CAUSES[i](inquiry))
            return;
    conclude(inquiry, DIFFERENCE_UNKNOWN, "the same kernel, with the same shape, wrote other values", NULL);
}
