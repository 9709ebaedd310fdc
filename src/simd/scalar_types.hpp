#pragma once

#include <cstdint>

#include <npuref/dtype.hpp>

namespace npuref::simd {

// The 16-bit types as kernels hold them: bits, which only `lanes-inl.hpp` converts.
struct F16 {
  std::uint16_t bits;
};
struct BF16 {
  std::uint16_t bits;
};

/// Calls `visit` with a value of the kernel type of `dtype`, which is f32, f16 or bf16.
template <class Visitor>
decltype(auto) with_float_type(DType dtype, const Visitor& visit) {
  if (dtype == DType::f16) return visit(F16{});
  if (dtype == DType::bf16) return visit(BF16{});
  return visit(float{});
}

}  // namespace npuref::simd
