#pragma once

#include <cstddef>
#include <cstdint>

#include <npuref/dtype.hpp>

#include "ops/norm/row_group.hpp"
#include "simd/write_combining_buffer.hpp"

// The passes of the backward computation, each over a block of rows and columns. With
// u = (alpha * a + b) - mean and g = dy * gamma:
//
//   slope = -sum(g * (u * rstd^3)) / columns      dgamma += (u * rstd) * dy
//   offset = -sum(g * rstd) / columns             dbeta += dy
//   dz = ((u * slope + g * rstd) + offset) + dsum
//
// All arithmetic is f32, bracketed as written here, and never fused.
namespace npuref::norm {

struct GradientSources {
  sim::InTile dy, a, b, mean, rstd;
  const std::byte* gamma = nullptr;
  float alpha = 1;

  [[nodiscard]] GradientSources from(std::int64_t row) const {
    return {dy.from(row), a.from(row), b.from(row), mean.from(row), rstd.from(row), gamma, alpha};
  }
};

/// Each row's two sums and, once those are scaled, its coefficients.
struct RowTerms {
  float* slopes;
  float* offsets;
};

/// Where the block's rows are added to dgamma and dbeta, in order; nowhere if these are null. They
/// are accessed in full vectors, which add zero past the last column.
struct ColumnSums {
  float* dgamma = nullptr;
  float* dbeta = nullptr;
  bool is_empty = false;  ///< They hold nothing yet, so the first row replaces them.
};

struct GradientTargets {
  sim::InTile dsum;  ///< May be absent.
  sim::OutTile dz;
  sim::OutTile da;  ///< alpha * dz; may be absent.
  bool offset_first = false;
  simd::WriteCombiningBuffer* write_buffers =
      nullptr;  ///< For `dz` and `da`, if they are to bypass the cache.

  [[nodiscard]] GradientTargets from(std::int64_t row) const {
    return {dsum.from(row), dz.from(row), da.from(row), offset_first, write_buffers};
  }
};

/// Both passes start from the inputs. Keeping u and g between them would push a wide row out of the
/// first-level cache, which costs more than the arithmetic.
struct BackwardKernels {
  /// Puts each row's two sums in `terms`, and adds its part of the column sums to `sums`.
  void (*reduce)(const GradientSources& sources, Block block, RowTerms terms,
                 const ColumnSums& sums, const Prefetcher<4>& prefetcher);
  void (*emit)(const GradientSources& sources, Block block, RowTerms terms,
               const GradientTargets& targets, const Prefetcher<4>& prefetcher);
  /// Adds the rows of f32 `terms`, in order, to `total` or, if `from_zero`, to zero. It touches
  /// nothing past the last column.
  void (*add)(sim::InTile terms, Block block, float* total, bool from_zero);
};

enum class Gradient : std::uint8_t {
  plain,    ///< Takes alpha as 1.
  general,  ///< As `plain`, but honours `dsum` and `offset_first`.
  scaled,   ///< Applies alpha and writes `da`.
};

[[nodiscard]] BackwardKernels get_backward_kernels(DType dtype, Gradient gradient);

}  // namespace npuref::norm
