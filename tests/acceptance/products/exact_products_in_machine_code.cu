// The products from machine code.
// expect: none
// flags: -gencode arch=compute_90,code=sm_90
#include "exact_products.h"
