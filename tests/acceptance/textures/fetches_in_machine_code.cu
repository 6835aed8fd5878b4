// Textures and surfaces from machine code.
// expect: none
// flags: -std=c++17 -gencode arch=compute_90,code=sm_90
#include "fetches.h"
