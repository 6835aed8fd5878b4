// Hands the true values of a launch's outputs to the memory map, for the launches that read them.
#pragma once
#include "blame/digits/digits.h"

// After every search.
void leave_residues(struct trial *trial);
