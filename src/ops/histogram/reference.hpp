#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "operator/reference.hpp"
#include "ops/histogram/values.hpp"

namespace npuref::ops::histogram {

/// The expected counts of `x`, which is borrowed, over `range` or else the range of its elements.
/// @throws Error for an invalid range, or a count that `y` cannot represent.
[[nodiscard]] std::unique_ptr<Reference> make_reference(const TensorView& x,
                                                        const std::optional<Range>& range,
                                                        const TensorSpec& y);

/// Other ways to bin the elements of `x` that lie in [low, high].
[[nodiscard]] std::vector<Mutation> make_bin_mutations(const TensorView& x, double low, double high,
                                                       const TensorSpec& y);

}  // namespace npuref::ops::histogram
