// The backstop at the host: a NaN or an infinity that it reads, and whose origin no screen could have seen.
#include "blame/effects.h"
#include "check/examine.h"
#include "check/kinds.h"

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
            ? trail_at(trial, NULL, NO_SITE, read.gpu,
                       "%s came from some launch that went unchecked, from this kernel's on", show(trial, read.gpu))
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
        finding->fix = unwatched->by_budget ? "run again without overhead=, so that fpwatch can name the line"
                                            : "remove that obstacle, so that fpwatch can name the line";
    }
    judge_reached_host(trial->judge, marks_at(&trial->marks, read.address)->trail, transfer->call, transfer->event);
    return (struct result){RESULT_FOUND, NULL};
}

void unwatched_add_pointers(struct unwatched *unwatched, const struct launch *launch)
{
    EACH_ARGUMENT(word, launch) {
        bool known = !may_be_address(word) || unwatched->pointer_count == UNWATCHED_POINTERS;
        for (unsigned i = 0; i < unwatched->pointer_count; i++)
            known |= unwatched->pointers[i] == word;
        if (!known)
            unwatched->pointers[unwatched->pointer_count++] = word;
    }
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
