// Distances between points that lie close together, from a warpgroup's TF32 product. In float they would have digits.
// expect: narrowing
// at most: 1
// names: kernel=multiply*
// says: tested with the values on their way in float
// flags: -gencode arch=compute_90a,code=sm_90a
#include "tf32_warpgroup.h"

int main() { return compare_distances(3, 3.1); }
