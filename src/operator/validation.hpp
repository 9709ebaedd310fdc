#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>

#include <npuref/call.hpp>

// Checks that operators share. Each throws an `Error` that says what was given, what was expected
// and what to do.
namespace npuref {

/// The tensor has data, aligned to its element size, unless it is empty.
void require_addressable(std::string_view name, const TensorView& tensor);

/// As `==`, but it reads only the axes in use, which small calls notice.
[[nodiscard]] inline bool have_equal_extents(const Shape& a, const Shape& b) {
  return std::ranges::equal(a.extents(), b.extents(), std::equal_to());
}

/// A quick sufficient condition for `require_addressable`.
[[nodiscard]] inline bool is_addressable_as_any_dtype(const void* data) {
  return data != nullptr && reinterpret_cast<std::uintptr_t>(data) % sizeof(double) == 0;
}

/// A tensor has exactly this type and shape. `rule` says why, as in "to match x".
void require_spec(std::string_view name, const TensorSpec& actual, const TensorSpec& expected,
                  std::string_view rule);

/// The operator has a planner for the platform's family. @throws NoPlanError
void require_planner(const Call& call);

/// An input of a described call: a type and shape without data.
[[nodiscard]] inline TensorView placeholder(const TensorSpec& spec) {
  return {nullptr, spec.dtype, spec.shape};
}

}  // namespace npuref
