#include <cstring>

#include "oracle/rules/comparator.hpp"
#include "simd/elements.hpp"

namespace npuref::rules {
namespace {

/// An element's bits; a signed integer's are extended with its sign.
std::uint64_t bits_at(DType dtype, const std::byte* bytes, std::int64_t offset) {
  const auto read = [&]<class T>(T value) {
    std::memcpy(&value, bytes + offset * sizeof(T), sizeof(T));
    return static_cast<std::uint64_t>(value);
  };
  if (is_integral(dtype)) return with_integer_type(dtype, read);
  if (size_bytes(dtype) == 8) return read(std::uint64_t{});
  if (size_bytes(dtype) == 4) return read(std::uint32_t{});
  return size_bytes(dtype) == 2 ? read(std::uint16_t{}) : read(std::uint8_t{});
}

/// `bitwise`, `binary`, and every rule on integers that have no tolerance.
class ExactComparator final : public Comparator {
 public:
  using Comparator::Comparator;

 private:
  void examine(const Sample& sample, BadElements& bad) override {
    find_inexact(task(), sample, bad);
  }
  void decide(RuleVerdict& verdict) const override { verdict.note = "exact"; }
};

}  // namespace

void find_inexact(const Task& task, const Sample& sample, BadElements& bad) {
  const DType dtype = task.got.dtype;
  if (dtype == task.golden_dtype &&
      std::memcmp(sample.got_bytes, sample.stored_bytes, sample.count * size_bytes(dtype)) == 0) {
    return;
  }
  const bool any_nan = sample.computed_nans || task.rule == Rule::binary;
  for (std::int64_t offset = 0; offset < sample.count; ++offset) {
    const std::uint64_t got_bits = bits_at(dtype, sample.got_bytes, offset);
    const std::uint64_t golden_bits = bits_at(task.golden_dtype, sample.stored_bytes, offset);
    // Equal bits mean equal values, except between u64 and a signed type.
    if (got_bits == golden_bits && (dtype == task.golden_dtype || got_bits >> 63U == 0)) continue;
    BadElement element{.index = sample.first + offset,
                       .has_bits = true,
                       .got_bits = got_bits,
                       .expected_bits = golden_bits};
    if (dtype != DType::c64) {
      element.got = read_element(dtype, sample.got_bytes, offset);
      element.expected = read_element(task.golden_dtype, sample.stored_bytes, offset);
      if (got_bits == golden_bits && element.got == element.expected) continue;
      if (any_nan && std::isnan(element.got) && std::isnan(element.expected)) continue;
      element.severity = severity_of(element.got, element.expected, 0);
    }
    bad.add(element);
  }
}

std::unique_ptr<Comparator> make_exact_comparator(const Task& task) {
  return std::make_unique<ExactComparator>(task);
}

}  // namespace npuref::rules
