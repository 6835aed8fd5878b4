// Files of digests, and the alignment of each with itself and with its own first half.
#include "engine/compare/align.h"

#include <assert.h>

static void check_alignment(const struct recording *first, const struct recording *second)
{
    struct alignment alignment = {.runs = {first, second}};
    align(&alignment);
    LIST_EACH(pair, alignment.pairs)
        assert(!pair->outputs[0] == (pair->accord < ACCORD_DOUBTFUL));
    tolerate(&alignment, 0);
    alignment_release(&alignment);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct recording whole = {0}, half = {0};
    if (!recording_read(&whole, (const char *)bytes, size)) {
        LIST_EACH(work, whole.works)
            assert(site_of_work(&whole, work)->kernel);
        check_alignment(&whole, &whole);
        if (!recording_read(&half, (const char *)bytes, size / 2))
            check_alignment(&half, &whole);
    }
    recording_release(&whole);
    recording_release(&half);
    return 0;
}
