#pragma once

#include <cstddef>
#include <cstdint>

#include "tiling/planning.hpp"

namespace npuref::ops::matrix_diag {

/// The diagonals of consecutive matrices.
struct Diagonals {
  const std::byte* data = nullptr;
  std::int64_t side = 0;
  std::int64_t element_bytes = 0;
};

struct Kernels {
  /// Writes any range of the flattened matrices to `target`, each cache line once. It reads only
  /// the elements that lie in the range's rows.
  void (*write_range)(const Diagonals& x, IndexRange elements, std::byte* target, bool stream);
};

[[nodiscard]] const Kernels& get_kernels();

}  // namespace npuref::ops::matrix_diag
