#pragma once

#include <string_view>

#include "core/fail.hpp"

namespace npuref::io {

/// Runs `read`, and opens any error that it throws with `where` and a colon.
template <class Read>
decltype(auto) within(std::string_view where, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    fail("{}: {}", where, error.what());
  }
}

}  // namespace npuref::io
