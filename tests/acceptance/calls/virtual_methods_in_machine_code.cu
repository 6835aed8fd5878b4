// The same, with no PTX.
// expect: nan-born
// severity: error
// at most: 1
// names: file=*virtual_methods.cu line=14
// flags: -rdc=true -gencode arch=compute_90,code=sm_90
#include "virtual_methods.cu"
