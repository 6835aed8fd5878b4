// PyTorch's types of elements, and what reports call them.
#pragma once
#include <stdint.h>

static const struct dtype {
    const char *torch_name;
    char name[8];
    uint8_t size;
} dtypes[] = {{"float32", "f32", 4},        {"bfloat16", "bf16", 2},    {"float16", "f16", 2}, {"float64", "f64", 8},
              {"float8_e4m3fn", "e4m3", 1}, {"float8_e5m2", "e5m2", 1}, {"int64", "s64", 8},   {"int32", "s32", 4},
              {"int16", "s16", 2},          {"int8", "s8", 1},          {"uint8", "u8", 1},    {"bool", "bool", 1},
              {"complex64", "c64", 8},      {"complex128", "c128", 16}};
