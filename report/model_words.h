// A finding in the terms of the user's model: its step, layer, operator and element. Results live in the arena.
#pragma once
#include "report/report.h"

// The message, with what is known of "step 40, blocks.7.mlp: " before it and of " at [3, 17, 212]" after it.
const char *message_words(struct arena *arena, const struct finding *finding);
// "aten::mul in blocks.7.mlp"; NULL when neither is known.
const char *layer_words(struct arena *arena, const struct names *names);
// "f16 [4, 64, 512], with 256 bad values in [:, :, 33]"; NULL for no tensor.
const char *tensor_words(struct arena *arena, const struct tensor_view *tensor);
// "its largest result was 3.2 in step 1, 410 in step 24 and 2.9e+04 in step 32"; NULL for no growth.
const char *growth_words(struct arena *arena, const struct growth *growth);
// Whether two findings differ only in their module.
bool same_but_for_module(const struct finding *first, const struct finding *second);
