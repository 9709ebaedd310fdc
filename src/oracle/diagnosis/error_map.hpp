#pragma once

#include <cstddef>
#include <cstdint>

#include <npuref/oracle/verdict.hpp>

#include "operator/operator.hpp"

namespace npuref::diagnosis {

/// A map with no errors, whose cells are as small as its bounded size allows.
[[nodiscard]] ErrorMap make_empty_map(std::int64_t rows, std::int64_t columns);

/// Adds the plan's boundaries, as far as the map's cells resolve them.
void draw_boundaries(const Locator& locator, std::size_t output, ErrorMap& map);

}  // namespace npuref::diagnosis
