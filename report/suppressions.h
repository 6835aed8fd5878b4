// Files of rules for findings that a team has accepted. man/libfpwatch.7 has their syntax.
#pragma once
#include "report/report.h"

enum rule_keyword { RULE_KIND, RULE_KERNEL, RULE_FILE, RULE_LINE, RULE_MODULE, RULE_OPERATOR, RULE_KEYWORD_COUNT };

// One item of a keyword's list. The pattern is NULL, and the line 0, where it does not mind.
struct rule_item {
    const char *pattern;
    uint32_t line;
    const struct rule_item *next;
};

// A finding must match an item of each keyword that the rule has.
struct rule {
    const struct rule_item *items[RULE_KEYWORD_COUNT];
};

// A zeroed struct suppresses nothing.
struct suppressions {
    LIST(struct rule) rules;
    struct arena arena;
};

// Returns NULL, or what is wrong and on which line; such a file adds no rule.
const char *suppressions_parse(struct suppressions *suppressions, const char *text, size_t size);
bool suppressions_cover(const struct suppressions *suppressions, const struct finding *finding);
// Takes the covered findings out of the report, and counts them.
void suppressions_apply(const struct suppressions *suppressions, struct report *report);
// Writes a rule that covers this finding.
void suppression_write(const struct finding *finding, FILE *out);
void suppressions_release(struct suppressions *suppressions);
