#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <npuref/tiling/plan.hpp>

#include "core/function_ref.hpp"
#include "operator/operator.hpp"
#include "ops/norm/problem.hpp"
#include "ops/norm/row_plan.hpp"
#include "tiling/simulation.hpp"

// Encoding and decoding a `RowPlan`: the fields that all norms' tiling data has, and the built-in
// tiling.
namespace npuref::norm {

/// The field names for the choices that make a plan.
struct RowFields {
  std::string_view cores, columns, rows, rows_per_core, rows_on_last_core, rows_per_tile,
      chunk_columns, chunks;
};

/// The mode that the tiling key selects. `keys` has one for each mode, in the order of `Mode`,
/// or `kNoKey` where the operator lacks that mode.
inline constexpr std::int64_t kNoKey = -2;
using ModeKeys = std::array<std::int64_t, 4>;
[[nodiscard]] Mode decode_mode(TilingDataValidator& validator, const ModeKeys& keys);

/// Reads the tiling data's choices, and reports those that contradict each other or the problem.
[[nodiscard]] RowPlan decode_rows(TilingDataValidator& validator, const RowFields& fields,
                                  RowShape shape, Mode mode);

/// Reports each field that is not what the tiling data's choices imply.
void expect_fields(TilingDataValidator& validator, const Tiling& implied);

/// Clamps core ranges that run past the last row to just past it. The launch still shows the
/// overrun, and no offset can overflow.
[[nodiscard]] RowPlan clamp_to_shape(RowPlan plan, RowShape shape);

/// Enters the strategy's name and the split over cores.
void explain_split(const RowPlan& rows, Plan& plan);

/// The vendor's planners count rows in 32 bits. The reason, if that wraps.
[[nodiscard]] std::optional<std::string> find_row_count_hazard(RowShape shape,
                                                               const Platform& platform);

/// `row_elements` is how many elements of the output belong to one row.
[[nodiscard]] ElementLocation locate_in_rows(const RowPlan& plan, std::int64_t row_elements,
                                             std::int64_t index);

/// The built-in plan: as many whole rows in a tile as fit, or else the widest chunks that do.
/// `compute_ub_bytes` totals a plan's buffers, and is linear in its rows and in its chunk width.
[[nodiscard]] RowPlan make_builtin_plan(RowShape shape, const Platform& platform,
                                        FunctionRef<std::int64_t(const RowPlan&)> compute_ub_bytes);
[[nodiscard]] Tiling encode_builtin_tiling(const RowPlan& plan);
[[nodiscard]] RowPlan decode_builtin_tiling(TilingDataValidator& validator, RowShape shape);

}  // namespace npuref::norm
