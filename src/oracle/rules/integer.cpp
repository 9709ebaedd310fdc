#include <cstring>

#include "oracle/rules/comparator.hpp"
#include "oracle/rules/tolerance.hpp"
#include "simd/elements.hpp"

namespace npuref::rules {
namespace {

__extension__ using WideInteger = __int128;

WideInteger read_integer(DType dtype, const std::byte* bytes, std::int64_t offset) {
  return with_integer_type(dtype, [&]<class T>(T value) {
    std::memcpy(&value, bytes + offset * sizeof(T), sizeof(T));
    return WideInteger{value};
  });
}

/// Integers within a tolerance: `quant`'s one step, or the figures that the user specified.
class IntegerComparator final : public Comparator {
 public:
  using Comparator::Comparator;

 private:
  void examine(const Sample& sample, BadElements& mismatches) override {
    for (std::int64_t offset = 0; offset < sample.count; ++offset) {
      const WideInteger actual = read_integer(task().got.dtype, sample.got_bytes, offset);
      const WideInteger expected = read_integer(task().golden_dtype, sample.stored_bytes, offset);
      if (actual == expected) continue;
      // Subtracted as integers, since a double would lose the low bits of 64-bit values.
      const double error = std::abs(static_cast<double>(actual - expected));
      const double allowed = tolerance_.get_allowed_error(static_cast<double>(expected));
      if (error <= allowed) continue;
      mismatches.add({.index = sample.first + offset,
                      .got = static_cast<double>(actual),
                      .expected = static_cast<double>(expected),
                      .allowed = allowed,
                      .severity = severity_of(error, 0, allowed),
                      .has_bits = true,
                      .got_bits = static_cast<std::uint64_t>(actual),
                      .expected_bits = static_cast<std::uint64_t>(expected)});
    }
  }

  void decide(RuleVerdict& verdict) const override {
    const double max_ratio = task().rule == Rule::torch ? 0 : task().options->ratio.value_or(0);
    verdict.figures = {{"ratio", per_element(static_cast<double>(verdict.mismatches)), max_ratio},
                       {"rtol", tolerance_.rtol},
                       {"atol", tolerance_.atol}};
    verdict.passed = within_limits(verdict.figures);
  }

  Tolerance tolerance_ = task().rule == Rule::quant ? Tolerance{.atol = 1}
                                                    : Tolerance().override_from(*task().options);
};

}  // namespace

std::unique_ptr<Comparator> make_integer_comparator(const Task& task) {
  return std::make_unique<IntegerComparator>(task);
}

}  // namespace npuref::rules
