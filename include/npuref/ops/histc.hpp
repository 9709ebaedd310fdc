#pragma once

#include <cstdint>
#include <optional>

#include <npuref/call.hpp>
#include <npuref/ops/histogram.hpp>

namespace npuref {

struct HistcArgs {
  TensorView x;  ///< f32, f16, i8, u8, i16, i32 or i64, of any shape.
  std::int64_t bins = 100;
  HistogramBound min = 0;  ///< A number, as is `max`.
  HistogramBound max = 0;
  DType out_dtype = DType::i32;  ///< Any of the types that `x` may have.
  bool deterministic = false;    ///< It changes the device's plan, and never npuref's result.
  std::optional<Platform> platform = {};

  operator Call() const;
};

struct HistcOutputs {
  MutableTensorView y;  ///< [bins]
};

/// As `histogram`, except that equal bounds stand for the least and the greatest element of `x`, as
/// in `torch.histc`. @throws Error if the range is not finite, and wherever `histogram` does.
[[nodiscard]] Tensor histc(const HistcArgs& args);
void histc(const HistcArgs& args, const HistcOutputs& outputs);

}  // namespace npuref
