// Mixed-precision training lets half precision overflow on purpose, tests the gradients for it, and skips the step.
#include "check/checks.h"
#include "check/specials.h"

static bool has_explicit_test(const struct trial *trial)
{
    for (uint32_t site = 0; site < trial->kernel->code.count; site++) {
        const struct instruction *instruction = instruction_at(trial, site);
        if ((instruction->flags & FLAG_EXPLICIT_TEST || instruction->op == OP_TEST_CLASS) &&
            trial->all.replay.events[site] & EVENT_SPECIAL && !in_routine(trial->kernel, site))
            return true;
    }
    return false;
}

void note_half_overflow(struct trial *trial, enum kind kind, const struct changes *changes)
{
    const struct change *first = changes_first(changes);
    if (!trial->session->half_overflow_in && is_birth(kind) && first && first->gpu.type == TYPE_F16)
        trial->session->half_overflow_in = trial->launch->event;
}

void expect_finding(struct trial *trial, struct record *record)
{
    if (record->expected || !is_birth(record->finding.kind) || record->finding.read_by.name)
        return;
    record->expected = trial->blamed = true;
    add_detail(trial, &record->finding, "tested",
               "half precision overflowed, and a kernel of this program tests for that, as loss scaling does");
}

// The way from the overflow to the test leads through launches that were not replayed, so all that was born in between
// is put down to it.
void check_loss_scaling(struct trial *trial)
{
    struct session *session = trial->session;
    if (!session->half_overflow_in || !(trial->launch->screening.count || trial->handed_marks) ||
        !has_explicit_test(trial) || !specials_of(trial)->failed_finite_test)
        return;
    TABLE_EACH(entry, session->records) {
        struct record *record = entry->value;
        if (record->latest_event >= session->half_overflow_in && record->finding.severity == SEVERITY_WARNING)
            expect_finding(trial, record);
    }
    session->half_overflow_in = 0;
    trial->subject->tests_for_overflow = true;
}
