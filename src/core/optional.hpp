#pragma once

#include <optional>
#include <stdexcept>

namespace npuref {

/// The value of an optional that an invariant, established elsewhere, guarantees.
template <class Optional>
[[nodiscard]] constexpr auto& require_value(Optional& optional) {
  if (!optional) throw std::logic_error("npuref: internal error: a required value is absent");
  return *optional;
}

}  // namespace npuref
