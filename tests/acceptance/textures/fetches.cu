// Textures and surfaces from PTX.
// expect: none
// flags: -std=c++17
#include "fetches.h"
