#pragma once

#include <string_view>
#include <vector>

#include "ops/add_layer_norm_grad/plan.hpp"
#include "tiling/simulation.hpp"

namespace npuref::ops::add_layer_norm_grad {

/// The field that only the vendor's later layout has.
inline constexpr std::string_view kRstdCountField = "rstdElemNum";

/// The layout that the attribute `tiling_layout` selects. @throws Error if there is none.
std::size_t get_layout_index(const Call& call);

/// The layouts that can be read, with the selected one first.
[[nodiscard]] std::vector<RecordLayout> get_layouts(const Call& call);

/// Encodes a plan as the vendor's tiling data, and decodes that from any layout.
[[nodiscard]] Tiling encode_tiling(const norm::BackwardProblem& problem, const VendorPlan& plan);
[[nodiscard]] norm::RowPlan decode_tiling(const norm::BackwardProblem& problem,
                                          TilingDataValidator& validator);

}  // namespace npuref::ops::add_layer_norm_grad
