#pragma once

#include <cstddef>
#include <cstdint>

#include <npuref/dtype.hpp>

// Conversions of whole arrays between the float types, on the chosen instruction set.
namespace npuref::simd {

/// Widens f32, f16 or bf16 exactly; f64 is copied. A NaN stays a NaN.
void widen(DType from, const std::byte* source, double* target, std::int64_t count);

/// Rounds once, to nearest even, to f32, f16 or bf16; f64 is copied. Every NaN becomes the one
/// positive quiet NaN of the type.
void narrow(const double* source, DType to, std::byte* target, std::int64_t count);

/// As above, between f32 and f32, f16 or bf16.
void widen(DType from, const std::byte* source, float* target, std::int64_t count);
void narrow(const float* source, DType to, std::byte* target, std::int64_t count);

}  // namespace npuref::simd
