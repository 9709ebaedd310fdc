#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <npuref/call.hpp>
#include <npuref/tiling/record.hpp>

namespace npuref {

struct MatrixDiagArgs {
  TensorView x;  ///< [..., n], of any dtype.
  std::optional<Platform> platform = {};

  operator Call() const;
};

struct MatrixDiagOutputs {
  MutableTensorView y;  ///< [..., n, n], of x's dtype.
};

/// Puts each row of `x` on the diagonal of a matrix of zeros. Elements keep their bits.
/// @throws Error if `x` has rank 0, or `y` does not fit it.
[[nodiscard]] Tensor matrix_diag(const MatrixDiagArgs& args);
void matrix_diag(const MatrixDiagArgs& args, const MatrixDiagOutputs& outputs);

// The vendor's records. `layout()` gives the meaning of each field.

/// Key 103: n = 1.
struct MatrixDiagCopyRecord {
  static constexpr std::string_view kOperator = "matrix_diag";
  static RecordLayout layout();

  std::int64_t size;
  std::int64_t ubSize;
  std::int64_t realCoreNum;
  std::int64_t mainBlockCount;
  std::int64_t mainBlockFactor;
  std::int64_t tailBlockFactor;
};

/// Key 102: at most 1024 elements of `x` for each core.
struct MatrixDiagSimtRecord {
  static constexpr std::string_view kOperator = "matrix_diag";
  static RecordLayout layout();

  std::int64_t batchSize;
  std::int64_t nSize;
  std::int64_t ubSize;
  std::int64_t realCoreNum;
  std::int64_t mainBlockCount;
  std::int64_t mainBlockFactor;
  std::int64_t tailBlockFactor;
};

/// Keys 100 and 101: tiles of whole matrices.
struct MatrixDiagTileRecord {
  static constexpr std::string_view kOperator = "matrix_diag";
  static RecordLayout layout();

  std::int64_t realCoreNum;
  std::int64_t batchSize;
  std::int64_t nSize;
  std::int64_t batchUbFactor;
  std::int64_t batchUbTailFactor;
  std::int64_t batchUbCount;
  std::int64_t blockFactor;
  std::int64_t blockTailFactor;
  std::int64_t blockMainCount;
};

/// Key 104: square blocks of one matrix.
struct MatrixDiagBlockRecord {
  static constexpr std::string_view kOperator = "matrix_diag";
  static RecordLayout layout();

  std::int64_t realCoreNum;
  std::int64_t batchSize;
  std::int64_t nSize;
  std::int64_t nUbFactor;
  std::int64_t nUbTailFactor;
  std::int64_t nUbCount;
  std::int64_t blockFactor;
  std::int64_t blockTailFactor;
  std::int64_t blockMainCount;
};

}  // namespace npuref
