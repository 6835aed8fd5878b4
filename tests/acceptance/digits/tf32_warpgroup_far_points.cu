// Distances between points all round the origin, from a warpgroup's TF32 product. They keep three digits.
// expect: none
// flags: -gencode arch=compute_90a,code=[sm_90a,compute_90a]
#include "tf32_warpgroup.h"

int main() { return compare_distances(-1, 1); }
