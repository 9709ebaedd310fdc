#pragma once

#include <string>

namespace npuref::test {

/// The path of the built `npuref` command.
[[nodiscard]] std::string get_command_path();

/// The absolute path of `relative_path` within the source tree's `tests/`.
[[nodiscard]] std::string get_test_data_path(const std::string& relative_path);

}  // namespace npuref::test
