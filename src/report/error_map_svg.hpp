#pragma once

#include <string>

#include <npuref/oracle/verdict.hpp>

namespace npuref {

/// A drawing of a map that has cells, for a page whose style sheet colours it.
[[nodiscard]] std::string to_svg(const ErrorMap& map);

}  // namespace npuref
