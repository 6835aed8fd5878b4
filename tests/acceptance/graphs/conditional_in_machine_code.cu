// The same, with only machine code.
// expect: nan-born
// names: line=7
// flags: -gencode arch=compute_90,code=sm_90
// slow: the simulated GPU sets a condition only from PTX
#include "conditional_graph.cu"
