#pragma once

#include <string_view>
#include <vector>

#include <npuref/input_builder.hpp>

#include "ops/histogram/binning.hpp"

// The bounds and elements that expose the bugs of histogram kernels. `base` has shape [N].
namespace npuref::ops::histogram {

inline constexpr std::string_view kBinEdgesPattern = "bin_edges";

/// Fills x with the edges of the bins over `range` and the adjacent values of its dtype: first
/// those of both bounds, then the inner ones from the last bin down, evenly spaced if x is too
/// short.
void fill_bin_edges(InputBuilder& builder, const Range& range);

[[nodiscard]] std::vector<EdgeCase> list_histogram_edge_cases(const Problem& base);
[[nodiscard]] std::vector<EdgeCase> list_histc_edge_cases(const Problem& base);

}  // namespace npuref::ops::histogram
