// Suppression files, and the matching of their rules.
#include "report/suppressions.h"
#include "check/kinds.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct finding finding = {.kind = &nan_born,
                                           .place = {.kernel = "_Z7softmaxPf", .source = {"/src/app.cu", 14, 3}}};
    struct suppressions suppressions = {0};
    const char *problem = suppressions_parse(&suppressions, (const char *)bytes, size);
    bool covered = suppressions_cover(&suppressions, &finding);
    assert(!problem || !suppressions.rules.count);
    assert(suppressions.rules.count || !covered);
    LIST_EACH(rule, suppressions.rules)
        assert(rule->items[RULE_KIND]);
    suppressions_release(&suppressions);
    return 0;
}
