// The backstop at the host: a NaN or an infinity that it reads, and whose origin no screen could have seen.
#include "blame/effects.h"
#include "check/examine.h"
#include "check/kinds.h"
#include "event/problem.h"

#include <string.h>

// Of the two that a scan of unknown memory can tell from integers.
static struct change first_special(struct snapshot *snapshot, uint64_t start, uint64_t end, bool nans_only)
{
    struct change found = {0};
    for (int nan = true; nan >= nans_only && !found.address; nan--) {
        found = find_special(snapshot, start, end, TYPE_F64, nan);
        found = found.address ? found : find_special(snapshot, start, end, TYPE_F32, nan);
    }
    return found;
}

// The host's own values lie in mapped and managed memory with no upload to show for them.
static bool may_be_hosts_own(const struct trial *trial, struct change read)
{
    struct allocation allocation;
    return !comes_of_arithmetic(read.gpu) && snapshot_allocation(trial->snapshot, read.address, &allocation) &&
           allocation.host_visible;
}

// An unwatched launch may only have passed on one that the program uploaded.
static bool was_uploaded(const struct trial *trial, struct change read)
{
    uint64_t room = trial->budgets.download_bytes;
    RANGES_EACH(const struct write, write, trial->map->writes) {
        bool is_own = read.address >= write->range.start && read.address < write->range.end;
        if (write->author != AUTHOR_UPLOAD || (is_own && write->event < trial->launch->event))
            continue;
        uint64_t end = MIN(write->range.end, write->range.start + room);
        room -= end - write->range.start;
        struct change found = find_special(trial->snapshot, write->range.start, end, read.gpu.type, is_nan(read.gpu));
        // Weights are uploaded once, and then updated in place.
        bool is_gpus_own = found.gpu.type == TYPE_F32 && found.gpu.bits == INT32_MAX;
        if (found.address && !is_gpus_own)
            return true;
    }
    return false;
}

static const struct trail *last_clean_step(struct trial *trial, const struct unwatched *unwatched)
{
    if (!unwatched->last_clean)
        return NULL;
    const char *text = lasting(trial, "the last launch known to be clean is this kernel's launch %llu",
                               (unsigned long long)unwatched->last_clean_ordinal);
    return trail_extend(trial->archive, NULL, (struct step){.text = text, .place.kernel = unwatched->last_clean}, 0);
}

struct result examine_download(struct trial *trial, const struct transfer *transfer, struct unwatched *unwatched)
{
    uint64_t end = transfer->source + MIN(transfer->size, trial->budgets.backstop_bytes);
    struct change read = first_special(trial->snapshot, transfer->source, end, unwatched->by_budget);
    const struct mark *mark = marks_at(&trial->map->marks, read.address);
    if (!read.address || (mark && mark_holds(mark, read.address, trial->snapshot)) ||
        map_spread_at(trial->map, read.address) || may_be_hosts_own(trial, read) || was_uploaded(trial, read))
        return (struct result){RESULT_CLEAN, NULL};
    const struct trail *trail =
        unwatched->by_budget
            ? trail_at(trial, unwatched->holder, NO_SITE, read.gpu,
                       unwatched->holder ? "%s went on through launches that were not checked"
                                         : "%s came from some launch that went unchecked, from this kernel's on",
                       show(trial, read.gpu))
            : trail_at(trial, last_clean_step(trial, unwatched), NO_SITE, read.gpu,
                       "%s may have come from here, or from a later launch that went unchecked", show(trial, read.gpu));
    read.writer.site = NO_SITE;
    struct finding *finding =
        blame(trial, (struct cause){is_nan(read.gpu) ? &nan_born : &inf_born, read.writer, .trail = trail},
              &(struct changes){.words = {&read, 1, 1}});
    if (finding) {
        finding->message = lasting(trial, "%s reached the host, and its origin was not seen",
                                   is_nan(read.gpu) ? "a NaN" : "an infinity");
        finding->reference_remark = "not known: the launch that made it was not watched";
        add_detail(trial, finding, "why", "%s: %s",
                   unwatched->by_budget ? "the line is that of the read, and the kernel the first that went unchecked"
                                        : "this is the first launch that went unchecked since the host last read none",
                   unwatched->reason);
        if (unwatched->by_budget && unwatched->holder)
            add_detail(trial, finding, "seen", "%s", unwatched->holder_text);
        finding->fix = unwatched->by_budget ? "run again without overhead=, so that fpwatch can name the line"
                                            : "remove that obstacle, so that fpwatch can name the line";
    }
    judge_reached_host(trial->judge, marks_at(&trial->marks, read.address)->trail, transfer->call, transfer->event);
    return (struct result){RESULT_FOUND, NULL};
}

static void add_pointers(struct unwatched *unwatched, const struct launch *launch)
{
    EACH_ARGUMENT(word, launch) {
        bool known = !may_be_address(word) || unwatched->pointer_count == UNWATCHED_POINTERS;
        for (unsigned i = 0; i < unwatched->pointer_count; i++)
            known |= unwatched->pointers[i] == word;
        if (!known)
            unwatched->pointers[unwatched->pointer_count++] = word;
    }
}

void unwatched_take_launch(struct unwatched *unwatched, struct archive *archive, const struct launch *launch,
                           const char *reason, bool is_clean)
{
    enum lapse lapse = reason ? lapse_of_reason(reason) : LAPSE_UNWATCHED;
    bool by_budget = reason == launch->obstacle && lapse == LAPSE_LEFT_OUT;
    if (!reason || is_watched_on_gpu(launch)) {
        unwatched->last_clean =
            is_clean && !unwatched->first.kernel ? archive_text(archive, launch->kernel) : unwatched->last_clean;
        unwatched->last_clean_ordinal =
            is_clean && !unwatched->first.kernel ? launch->ordinal : unwatched->last_clean_ordinal;
        return;
    }
    if (lapse == LAPSE_NO_LAUNCH || (by_budget && strcmp(reason, problem_texts[PROBLEM_BUDGET]) != 0))
        return;
    unwatched->by_budget = by_budget && (unwatched->by_budget || !unwatched->first.kernel);
    add_pointers(unwatched, launch);
    if (unwatched->first.kernel)
        return;
    unwatched->first = (struct launch){launch->event,
                                       launch->ordinal,
                                       launch->device,
                                       .kernel = archive_text(archive, launch->kernel),
                                       .grid = {1, 1, 1},
                                       .block = {1, 1, 1},
                                       .call = archive_call(archive, launch->call)};
    unwatched->reason = archive_text(archive, reason);
}

bool unwatched_take_holder(struct unwatched *unwatched, struct trial *trial)
{
    const struct launch *launch = trial->launch;
    if (!trial->unexplained_nan || !unwatched->first.kernel || !unwatched->by_budget || unwatched->holder)
        return false;
    struct names names = launch->call.names;
    struct step step = trial->unexplained_nan->step;
    step.text = lasting(trial, "%s had been made by now, and was loaded", show(trial, step.value));
    unwatched->holder = trail_extend(trial->archive, NULL, step, launch->event);
    unwatched->holder_text =
        lasting(trial, "the path starts at the first watched launch that held it: its kernel's launch %llu%s%s%s",
                (unsigned long long)launch->ordinal, names.module ? ", in " : "", names.module ? names.module : "",
                names.has_step ? lasting(trial, ", at step %llu", (unsigned long long)names.step) : "");
    return true;
}

struct result examine_wait(struct trial *trial, const struct transfer *wait, struct unwatched *unwatched)
{
    struct result result = {RESULT_CLEAN, NULL};
    struct transfer read = *wait;
    struct allocation allocation;
    read.call.name = "a direct read of managed or mapped memory";
    for (unsigned i = 0; i < unwatched->pointer_count && result.ending != RESULT_FOUND; i++) {
        read.source = unwatched->pointers[i];
        if (!snapshot_probe(trial->snapshot, read.source, &allocation) || !allocation.host_visible)
            continue;
        read.size = allocation_end(allocation) - read.source;
        result = examine_download(trial, &read, unwatched);
    }
    unwatched->pointer_count = 0;
    return result;
}
