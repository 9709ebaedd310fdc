#pragma once

#include <algorithm>
#include <functional>
#include <string_view>
#include <vector>

#include "core/fail.hpp"
#include "io/json_values.hpp"

namespace npuref::io {

/// @throws Error for any other key, which would otherwise be ignored.
inline void require_known_keys(const Json& object, const std::vector<std::string_view>& keys) {
  for (const auto& item : as_object(object)) {
    if (!std::ranges::contains(keys, item.first)) {
      fail("the key {:.80} is unknown; use only {}", dump(item.first),
           listed(keys, std::identity()));
    }
  }
}

}  // namespace npuref::io
