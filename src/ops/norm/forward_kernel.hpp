#pragma once

#include <cstddef>

#include <npuref/dtype.hpp>

#include "ops/norm/row_group.hpp"
#include "simd/write_combining_buffer.hpp"

// The passes of the forward computation, each over a block of rows and columns. All arithmetic is
// f32, bracketed as written here, and never fused.
namespace npuref::norm {

/// z = (alpha * a + b) + bias. The bias may be absent.
struct Residual {
  sim::InTile a, b, bias;
  float alpha = 1;
};

/// y = ((z - mean) * rstd) * gamma + beta.
struct Normalisation {
  const float* means;
  const float* rstds;
  const std::byte* gamma;
  const std::byte* beta;
};

struct ForwardKernels {
  /// Fills `z`, and `sums` with each row's sum.
  void (*combine)(const Residual& residual, Block block, WorkRows z, float* sums,
                  const Prefetcher<2>& prefetcher);
  /// Fills `sums` with each row's sum of (z - mean)^2.
  void (*spread)(WorkRows z, Block block, const float* means, float* sums,
                 const Prefetcher<2>& prefetcher);
  /// With a `write_buffer`, the output bypasses the cache.
  void (*normalise)(WorkRows z, Block block, const Normalisation& by, sim::OutTile y,
                    simd::WriteCombiningBuffer* write_buffer, const Prefetcher<2>& prefetcher);
  /// Rounds `z` itself to the type of `y`.
  void (*emit)(WorkRows z, Block block, sim::OutTile output,
               simd::WriteCombiningBuffer* write_buffer);
};

/// `a` and `b` agree, or `a` is f32; that is the type of `y` and the bias too. `gamma` and `beta`
/// have that type or f32.
struct ForwardTypes {
  DType a, b, gamma;
};

[[nodiscard]] ForwardKernels get_forward_kernels(ForwardTypes types);

}  // namespace npuref::norm
