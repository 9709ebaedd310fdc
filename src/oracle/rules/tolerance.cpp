#include "oracle/rules/tolerance.hpp"

#include <array>

#include "simd/elements.hpp"

namespace npuref::rules {
namespace {

double round_to_dtype(double value, DType dtype) {
  std::array<std::byte, sizeof(double)> bytes{};
  write_elements(&value, dtype, bytes.data(), 1);
  return read_element(dtype, bytes.data(), 0);
}

/// PyTorch evaluates the inequality in the tensors' dtype, with scalars in at least f32.
bool is_close_in_dtype(const Tolerance& tolerance, double error, double magnitude, DType dtype) {
  const DType scalar_dtype = dtype == DType::f64 ? dtype : DType::f32;
  const auto round = [&](double value) {
    return round_to_dtype(round_to_dtype(value, scalar_dtype), dtype);
  };
  const double relative = round(round_to_dtype(tolerance.rtol, scalar_dtype) * magnitude);
  return round(error) <= round(round(tolerance.atol) + relative) && std::isfinite(round(error));
}

}  // namespace

bool matches_with_overflow(double actual, double expected, DType dtype) {
  return agree(actual, expected) || (std::isinf(actual) && actual * expected > 0 &&
                                     std::abs(expected) > finite_range(dtype).highest);
}

void Tolerance::find_mismatches(const Task& task, const Sample& sample, const double* expected,
                                BadElements& mismatches) const {
  const bool is_torch = task.rule == Rule::torch;
  const DType dtype = task.got.dtype;
  const double* const actual = sample.got;
  for (std::int64_t offset = 0; offset < sample.count; ++offset) {
    double error = std::abs(actual[offset] - expected[offset]);
    double magnitude = std::abs(expected[offset]);
    if (const std::int64_t other = offset ^ 1; task.is_complex && task.rule != Rule::mixed &&
                                               std::isfinite(actual[other] - expected[other])) {
      error = std::hypot(error, actual[other] - expected[other]);
      magnitude = std::hypot(magnitude, expected[other]);
    }
    const double allowed = get_allowed_error(magnitude);
    // Rounding decides only near the threshold.
    const bool is_close = is_torch && is_float(dtype) && error > allowed / 2 && error <= allowed * 2
                              ? is_close_in_dtype(*this, error, magnitude, dtype)
                              : error <= allowed && std::isfinite(error);
    if (is_close || (is_torch ? actual[offset] == expected[offset]
                              : matches_with_overflow(actual[offset], expected[offset], dtype))) {
      continue;
    }
    mismatches.add(bad_element(sample, offset, expected[offset], allowed));
  }
}

}  // namespace npuref::rules
