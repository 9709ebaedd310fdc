#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <npuref/call.hpp>
#include <npuref/tiling/record.hpp>

namespace npuref {

/// One end of a histogram's range: a number, or a tensor of one element of the dtype of `x`.
struct HistogramBound {
  HistogramBound() = default;
  template <std::integral T>
  HistogramBound(T value) {
    if (std::cmp_greater(+value, INT64_MAX)) {
      number = static_cast<double>(value);
    } else {
      number = static_cast<std::int64_t>(+value);
    }
  }
  template <std::floating_point T>
  HistogramBound(T value) : number(static_cast<double>(value)) {}
  template <class T>
    requires std::is_convertible_v<const T&, TensorView>
  HistogramBound(const T& value) : tensor(value) {}

  AttributeValue number = {};
  TensorView tensor = {};
};

struct HistogramArgs {
  TensorView x;  ///< f32, f16, i8, u8, i16, i32 or i64, of any shape.
  HistogramBound min = {};
  HistogramBound max = {};
  std::int64_t bins = 100;
  DType out_dtype = DType::i32;  ///< i32 or f32.
  bool deterministic = false;    ///< It changes the device's plan, and never npuref's result.
  std::optional<Platform> platform = {};

  operator Call() const;
};

struct HistogramOutputs {
  MutableTensorView y;  ///< [bins]
};

/// Counts the elements of `x` in `bins` equal bins from `min` to `max`, both included. Equal bounds
/// are moved apart by 1 each. Floats are binned in f32, multiplying first, and integers exactly.
/// @throws Error if min > max, a bound does not fit the dtype of `x`, or a count does not fit `y`.
[[nodiscard]] Tensor histogram(const HistogramArgs& args);
void histogram(const HistogramArgs& args, const HistogramOutputs& outputs);

/// The tiling record of Ascend 910B and 310P. `layout()` says what each field means.
struct HistogramRecord {
  static constexpr std::string_view kOperator = "histogram";
  [[nodiscard]] static RecordLayout layout();

  std::int64_t bins;
  std::int64_t ubBinsLength;
  std::int64_t formerNum;
  std::int64_t formerLength;
  std::int64_t formerLengthAligned;
  std::int64_t tailLength;
  std::int64_t tailLengthAligned;
  std::int64_t formerTileNum;
  std::int64_t formerTileDataLength;
  std::int64_t formerTileLeftDataLength;
  std::int64_t formerTileLeftDataLengthAligned;
  std::int64_t tailTileNum;
  std::int64_t tailTileDataLength;
  std::int64_t tailTileLeftDataLength;
  std::int64_t tailTileLeftDataLengthAligned;
};

/// The tiling record of Ascend 950.
struct HistogramSimtRecord {
  static constexpr std::string_view kOperator = "histogram";
  [[nodiscard]] static RecordLayout layout();

  std::int64_t bins;
  std::int64_t ubNumCanUse;
  std::int64_t ubLoopNum;
  std::int64_t needXCoreNum;
  std::int64_t formerLength;
  std::int64_t tailLength;
  std::int64_t clearYCoreNum;
  std::int64_t clearYFactor;
  std::int64_t clearYTail;
};

}  // namespace npuref
