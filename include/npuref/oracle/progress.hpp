#pragma once

#include <cstdint>
#include <functional>

namespace npuref {

/// Told now and then how many output elements are done. It may be called from any thread, but never
/// from two at once. An exception that it throws ends the work and reaches the caller.
using Progress = std::function<void(std::int64_t done, std::int64_t total)>;

}  // namespace npuref
