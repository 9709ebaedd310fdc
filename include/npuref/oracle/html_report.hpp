#pragma once

#include <string>

#include <npuref/oracle/verdict.hpp>

namespace npuref {

/// The verdict as one web page, with a map of each failed output's errors over the plan's cores and
/// tiles. The page needs no other file and no script, and its size does not grow with the tensors.
[[nodiscard]] std::string to_html(const Verdict& verdict);

}  // namespace npuref
