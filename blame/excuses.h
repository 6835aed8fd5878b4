// The judge's two excuses for a NaN or an infinity. Both rest on where it went: a select discarded it, or a test for
// finiteness caught it and the program went on.
#pragma once
#include "blame/judge.h"

// The launch read values with this trail. `used`: it stored some, or computed a number from one.
void judge_taken(struct trial *trial, const struct trail *trail, bool used);
// The launch asked whether a value was finite, found that it was not, and left word of that. `handed` is one of the
// findings that it was handed, which are mixed by now.
void judge_caught(struct trial *trial, struct chain *handed);
// Before each launch of a kernel that has caught something. `same_round`: the launch before was one of its own.
void judge_next_test(struct judge *judge, struct subject *tester, bool same_round);
// Whether the finding is only a note, at the end of the run. One that has joined an error becomes an error.
bool judge_excuses(struct chain *chain, const struct memory_map *map, struct archive *archive);
