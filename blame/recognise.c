// Tells NaNs and infinities from other bits, in memory whose type is not known.
#include "blame/effects.h"
#include "scout/scan.h"

#include <string.h>

// INT_MAX has the bits of the GPU's NaN, and the low word of a double may have any. Their neighbours give them away:
// read as floats, small integers are tiny and negative ones are NaNs. A pool hands out no less than a neighbourhood,
// so it holds one array.
enum { NEIGHBOURHOOD = 512, WORDS_FOR_EACH_ODD = 20 };
static const double TINY = 0x1p-60;

static uint64_t element_at(const uint8_t *page, uint64_t address, enum type type)
{
    uint64_t bits = 0;
    memcpy(&bits, page + offset_in_page(address), type_size(type));
    return bits;
}

bool lies_among_floats(const uint8_t *page, uint64_t place, struct allocation allocation)
{
    unsigned words = 0, odd = 0;
    uint64_t first = place - place % NEIGHBOURHOOD;
    for (uint64_t at = first; at - first < NEIGHBOURHOOD; at += sizeof(float)) {
        if (at - allocation.base >= allocation.size)
            continue;
        uint64_t bits = element_at(page, at, TYPE_F32);
        double value = number_value(TYPE_F32, bits);
        words += value != 0;
        odd += number_nan_tag(TYPE_F32, bits) || (value != 0 && value > -TINY && value < TINY);
    }
    return odd * WORDS_FOR_EACH_ODD <= words;
}

bool comes_of_arithmetic(struct value value)
{
    uint64_t made = value.type == TYPE_F64 ? 0xfff8000000000000 : value.type == TYPE_F32 ? INT32_MAX : INT16_MAX;
    return value.bits == made;
}

// The low half of a float may have any bits. A capture keeps only the value that passed this test.
static bool lies_among_halves(struct snapshot *snapshot, const uint8_t *page, uint64_t address)
{
    uint64_t first = address - address % SCAN_NEIGHBOURHOOD;
    return address % sizeof(float) || !snapshot_has_range(snapshot, first, SCAN_NEIGHBOURHOOD) ||
           scan_finds_halves(page + offset_in_page(first), SCAN_NEIGHBOURHOOD);
}

struct change find_special(struct snapshot *snapshot, uint64_t start, uint64_t end, enum type type, bool nan)
{
    const struct mark whole = {{start, end, NULL}, .gpu.type = type};
    const uint8_t *page = NULL;
    struct allocation allocation;
    EACH_ELEMENT(at, &whole, start, end) {
        page = page && offset_in_page(at) ? page : snapshot_before(snapshot, page_of(at));
        if (!page)
            break;
        struct value value = {type, element_at(page, at, type)};
        if (is_special(value) && is_nan(value) == nan && scan_has_pattern(value) &&
            (type != TYPE_F32 ||
             (snapshot_allocation(snapshot, at, &allocation) && lies_among_floats(page, at, allocation))) &&
            (type_size(type) != sizeof(uint16_t) || lies_among_halves(snapshot, page, at)) &&
            snapshot_holds(snapshot, at, type_size(type), value.bits))
            return (struct change){at, value, .writer.site = NO_SITE};
    }
    return (struct change){0};
}
