#pragma once

#include <string>

namespace npuref::io {

/// To be called before a long test, and again before writing. @throws Error unless a JUnit report
/// can be written to `path` without replacing anything but an empty file or an earlier report of
/// npuref's.
void validate_junit_path(const std::string& path);

}  // namespace npuref::io
