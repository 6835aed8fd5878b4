// Numbers each operator at each line of each layer, and each operator of a backward node.
#include "event/peaks.h"
#include "interpose/work.h"

#include <string.h>

enum { CHOICES = 16 };

// Only a hash is kept. The texts of a place last, so their addresses stand for them.
uint32_t site_of(const char *op, unsigned result, const struct model_place *place)
{
    static _Atomic uint64_t keys[PEAK_SITES];
    const uint64_t odd = 0x9e3779b97f4a7c15,
                   parts[] = {result,      (uintptr_t)place->module,       (uintptr_t)place->file,
                              place->line, (uintptr_t)place->package_file, place->package_line};
    uint64_t key = 0;
    for (size_t i = 0; i < sizeof parts / sizeof *parts + strlen(op); i++) {
        key =
            (key ^ (i < sizeof parts / sizeof *parts ? parts[i] : (uint8_t)op[i - sizeof parts / sizeof *parts])) * odd;
        key ^= key >> 32;
    }
    key |= 1;
    for (unsigned choice = 0; choice < CHOICES; choice++) {
        uint32_t site = (uint32_t)(1 + (key / 2 + choice) % (PEAK_SITES - 1));
        uint64_t known = 0;
        if (atomic_compare_exchange_strong(&keys[site], &known, key) || known == key)
            return site;
    }
    return 0;
}
