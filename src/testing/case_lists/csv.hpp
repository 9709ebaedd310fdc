#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/function_ref.hpp"

namespace npuref::io {

using Cells = std::vector<std::string>;

/// Passes each row of a table whose text starts at line `first_line`, its cells trimmed, with
/// the line on which it starts.
/// @throws Error, naming the line on which the row starts, for bad quoting or from `take_row`.
void read_csv(std::string_view text, char separator, std::int64_t first_line,
              FunctionRef<void(const Cells&, std::int64_t line)> take_row);

}  // namespace npuref::io
