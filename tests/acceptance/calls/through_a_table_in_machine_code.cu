// The same, with no PTX.
// expect: nan-born
// severity: error
// at most: 1
// names: file=*through_a_table.cu line=9
// flags: -rdc=true -gencode arch=compute_90,code=sm_90
#include "through_a_table.cu"
