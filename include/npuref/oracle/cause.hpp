#pragma once

#include <cstdint>
#include <string_view>

namespace npuref {

/// Why a kernel's output is incorrect, as `docs/diagnosis.md` explains.
enum class Cause : std::uint8_t {
  tail,
  core_boundary,
  whole_rows,
  miscounted_rows,
  padded_width,
  variance_divisor,
  epsilon,
  low_precision,
  rounding_mode,
  non_finite,
  bin_edges,
  unwritten,
  not_zeroed,
  wrong_dtype,
  unknown,
  wrong_shape,
};

[[nodiscard]] std::string_view to_string(Cause cause);

}  // namespace npuref
