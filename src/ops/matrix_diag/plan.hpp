#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/function_ref.hpp"
#include "operator/operator.hpp"
#include "tiling/planning.hpp"

namespace npuref {
class TilingDataValidator;
}

namespace npuref::ops::matrix_diag {

/// `x` seen as [matrices, side], and `y` as [matrices, side, side].
struct Sizes {
  std::int64_t matrices = 0;
  std::int64_t side = 0;
  std::int64_t element_bytes = 0;

  /// The rows of `y`: one for each element of `x`.
  [[nodiscard]] std::int64_t rows() const { return matrices * side; }
  [[nodiscard]] std::int64_t row_bytes() const { return side * element_bytes; }
  [[nodiscard]] std::int64_t output_elements() const { return rows() * side; }
};

/// The values are the tiling keys.
enum class Strategy : std::uint8_t { scatter_low = 100, scatter_high, simt, copy, scatter_large };

/// Consecutive runs of units: a long one on each of the first cores, a short one on the others.
struct EvenSplit {
  std::int64_t cores = 0;
  std::int64_t long_core_count = 0;
  std::int64_t long_units = 0;
  std::int64_t short_units = 0;

  /// Runs that differ by at most one unit, on no more than `max_core_count` > 0 cores.
  [[nodiscard]] static EvenSplit of(std::int64_t units, std::int64_t max_core_count);

  [[nodiscard]] IndexRange operator[](std::int64_t core) const;
  [[nodiscard]] std::int64_t total() const { return (*this)[cores].begin; }
  /// The core that has a unit below `total()`.
  [[nodiscard]] std::int64_t find_core(std::int64_t unit) const;
};

struct DiagPlan {
  Sizes sizes;
  Strategy strategy = Strategy::copy;
  /// Copy and SIMT partition rows; the others, the chunks of `tiles`, or blocks.
  EvenSplit split = {};
  /// Copy and SIMT: the UB that the two buffers share.
  std::int64_t ub_bytes = 0;
  /// Low and high: the matrices split into tiles. Large: a matrix's side split into blocks.
  Partition tiles = {};
  /// The vendor's planner found no capacity for a matrix in a tile, where this plan puts one.
  bool exceeds_ub_capacity = false;

  [[nodiscard]] bool partitions_rows() const {
    return strategy == Strategy::copy || strategy == Strategy::simt;
  }
  /// What `split` must add up to.
  [[nodiscard]] std::int64_t units() const;
  /// Copy and SIMT: the elements that one transfer moves.
  [[nodiscard]] std::int64_t get_chunk_elements() const {
    return std::max<std::int64_t>(ub_bytes / 2 / sizes.element_bytes, 1);
  }
};

/// One unit of the large strategy.
struct Block {
  std::int64_t matrix = 0;
  IndexRange rows;
  IndexRange columns;
};
[[nodiscard]] Block get_block(const DiagPlan& plan, std::int64_t unit);

/// Calls `body` with each contiguous range of `y` that a run of cores writes under `make_plan`'s
/// plan.
void for_each_output_range(const DiagPlan& plan, IndexRange cores,
                           FunctionRef<void(IndexRange)> body);

/// For sizes that are not empty.
[[nodiscard]] DiagPlan make_plan(const Sizes& sizes, const Platform& platform);

/// The input tile, the output tile and the index table. Copy and SIMT have the second only.
[[nodiscard]] std::array<UbBuffer, 3> get_buffers(const DiagPlan& plan);

/// Set if a position or length is too wide for the vendor's kernel: the reason.
[[nodiscard]] std::optional<std::string> find_index_overflow(const DiagPlan& plan);

[[nodiscard]] Plan explain(const DiagPlan& plan, const Platform& platform);
[[nodiscard]] ElementLocation locate_element(const DiagPlan& plan, std::int64_t index);

// Encoding and decoding, in tiling_data.cpp.
[[nodiscard]] std::optional<Strategy> find_strategy(std::int64_t tiling_key);
[[nodiscard]] RecordLayout get_layout(Strategy strategy);
[[nodiscard]] Tiling encode_tiling(const DiagPlan& plan);
/// The result is valid only if `validator.is_executable()`.
[[nodiscard]] DiagPlan decode_tiling(const Sizes& sizes, TilingDataValidator& validator);

}  // namespace npuref::ops::matrix_diag
