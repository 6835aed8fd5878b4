// runs-differ: it takes two runs, so `fpwatch compare` looks for it (engine/compare/), and no search of one launch
// does.
#include "check/kinds.h"

const struct kind runs_differ = {
    .name = "runs-differ",
    .summary = "Two runs wrote different values",
    .role = ROLE_CAUSE,
};
