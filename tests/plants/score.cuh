// One plant's arithmetic. Faults on one line are one finding, so each copy has lines of its own, from 1000 * PLANT on.
#define JOINED(digits, more) digits##more
#define THOUSANDS(digits) JOINED(digits, 000)
#line THOUSANDS(PLANT)
template <> __device__ __forceinline__ float score<PLANT>(Cell cell, int used)
{
    float side = sqrtf(cell.area);                                  // nan-born
    float growth = expf(cell.exponent);                             // inf-born
    float share = fmaxf(cell.mass / (cell.mass * cell.mass), 0);    // nan-dropped
    float storey = static_cast<float>(__float2int_rz(cell.height)); // invalid-conversion
    return masked(side + growth + share + storey, used);
}
#undef PLANT
