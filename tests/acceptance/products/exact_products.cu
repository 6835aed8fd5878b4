// The products from PTX.
// expect: none
#include "exact_products.h"
