#include "oracle/rules/comparator.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "simd/elements.hpp"

namespace npuref::rules {
namespace {

std::vector<std::int64_t> coordinates_of(std::int64_t index, const Shape& shape) {
  std::vector<std::int64_t> coordinates(shape.rank());
  for (std::size_t axis = shape.rank(); axis-- > 0; index /= shape[axis]) {
    coordinates[axis] = index % shape[axis];
  }
  return coordinates;
}

std::string number_text(double value) {
  return std::isnan(value) ? "nan" : fmt::format("{:.9g}", value);
}

std::string stored_text(DType dtype, double value, std::uint64_t bits) {
  if (is_integral(dtype)) {
    return with_integer_type(dtype,
                             [&]<class T>(T) { return std::to_string(static_cast<T>(bits)); });
  }
  const std::string hex = fmt::format("0x{:0{}x}", bits, 2 * size_bytes(dtype));
  return dtype == DType::c64 ? hex : fmt::format("{} ({})", number_text(value), hex);
}

}  // namespace

Mismatch Comparator::make_mismatch(const BadElement& element) const {
  return {.index = element.index,
          .coordinates = coordinates_of(element.index, task_.got.shape),
          .got = element.got,
          .expected = element.expected,
          .allowed = element.allowed,
          .got_text = element.has_bits ? stored_text(task_.got.dtype, element.got, element.got_bits)
                                       : number_text(element.got),
          .expected_text = element.has_bits ? stored_text(task_.golden_dtype, element.expected,
                                                          element.expected_bits)
                                            : number_text(element.expected)};
}

void Comparator::add(const Sample& sample) {
  BadElements found;
  examine(sample, found);
  elements_.local() += sample.count;
  if (found.count() == 0) return;
  const std::scoped_lock lock(mutex_);
  bad_.merge(found);
}

RuleVerdict Comparator::verdict() const {
  RuleVerdict verdict{.rule = task_.rule, .passed = bad_.count() == 0, .mismatches = bad_.count()};
  for (const BadElement& bad : bad_.worst()) verdict.worst.push_back(make_mismatch(bad));
  decide(verdict);
  return verdict;
}

void set_inconclusive(RuleVerdict& verdict, std::string reason) {
  verdict.passed = false;
  verdict.inconclusive = true;
  verdict.note = std::move(reason);
}

bool within_limits(const std::vector<Figure>& figures) {
  return std::ranges::all_of(
      figures, [](const Figure& figure) { return !figure.limit || figure.value <= *figure.limit; });
}

TypeFigures figures_for(DType dtype) {
  // The mixed limit is the standard's cap or 32 units in the last place of 1, whichever is larger.
  switch (dtype) {
    case DType::f16:
      return {0x1p-10, 0x1p-9, 0x1p-9, 0.1, 0x1p-11, 0x1p-16};
    case DType::bf16:
      return {0x1p-7, 0x1p-6, 0x1p-6, 1, 0x1p-8, 0x1p-16};
    case DType::f8e4m3:
      return {0x1p-3, 0x1p-2, 0x1p-4, 4, 0x1p-4, 0x1p-6};
    case DType::f8e5m2:
      return {0x1p-2, 0x1p-1, 0x1p-3, 8, 0x1p-3, 0x1p-5};
    default:
      return {0x1p-13, 0x1p-10, 0x1p-16, 0.01, 0x1p-14, 0x1p-30};
  }
}

}  // namespace npuref::rules
