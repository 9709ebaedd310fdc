#include "ops/histogram/edge_cases.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <ranges>
#include <string>
#include <utility>

#include "core/arithmetic.hpp"
#include "ops/histogram/counting_operator.hpp"
#include "simd/elements.hpp"

namespace npuref::ops::histogram {
namespace {

using Scope = EdgeCase::Scope;
__extension__ using EdgeInteger = __int128;

/// Each edge gives its own value and the two adjacent ones.
constexpr std::array<int, 3> kEdgeSteps = {0, -1, 1};
constexpr double kInfiniteElement = std::numeric_limits<double>::infinity();
constexpr double kNanElement = std::numeric_limits<double>::quiet_NaN();

/// The lowest and the highest value of an integer dtype.
std::pair<std::int64_t, std::int64_t> get_integer_limits(DType dtype) {
  const FiniteRange range = finite_range(dtype);
  if (dtype != DType::i64) {
    return {static_cast<std::int64_t>(range.lowest), static_cast<std::int64_t>(range.highest)};
  }
  return {std::numeric_limits<std::int64_t>::min(), std::numeric_limits<std::int64_t>::max()};
}

/// Writes the value of `dtype` that is `step` values above edge `edge` of `bin_count` bins.
void write_integer_edge(DType dtype, const Range& range, std::int64_t bin_count, std::int64_t edge,
                        int step, std::byte* element) {
  const int margin = range.min == range.max ? 1 : 0;
  const EdgeInteger low = EdgeInteger{range.min.integer} - margin;
  const EdgeInteger width = EdgeInteger{range.max.integer} + margin - low;
  const auto [lowest, highest] = get_integer_limits(dtype);
  const EdgeInteger value = low + (width * edge + bin_count - 1) / bin_count + step;
  write_value(
      {.integer = static_cast<std::int64_t>(std::clamp<EdgeInteger>(value, lowest, highest))},
      dtype, element);
}

void write_float_edge(DType dtype, const Range& range, std::int64_t bin_count, std::int64_t edge,
                      int step, std::byte* element) {
  const double margin = range.min == range.max ? 1 : 0;
  const FiniteRange finite = finite_range(dtype);
  const double low = std::fmax(range.min.real - margin, finite.lowest);
  const double high = std::fmin(range.max.real + margin, finite.highest);
  const double fraction = static_cast<double>(edge) / static_cast<double>(bin_count);
  const double value = low * (1 - fraction) + high * fraction;
  std::uint32_t bits = 0;
  write_elements(&value, dtype, reinterpret_cast<std::byte*>(&bits), 1);
  // Adjacent magnitudes have adjacent encodings. The neighbours of 0 are subnormal, which a device
  // may flush, and those of the extremes are infinite, so both are left out.
  const double magnitude = std::abs(read_element(dtype, reinterpret_cast<std::byte*>(&bits), 0));
  if (magnitude > 0 && magnitude < finite.highest) bits += value < 0 ? -step : step;
  std::memcpy(element, &bits, size_bytes(dtype));
}

/// The edge cases of `histogram` or `histc`.
struct BinCaseList {
  /// Bounds that the user holds replace `min` and `max`, and exclude the cases of `Scope::dtype`,
  /// which exist for their bounds. The length may be reduced to that of the base problem.
  void add_case(std::string name, Scope scope, const AttributeValue& min, const AttributeValue& max,
                const Distribution& elements, std::int64_t length = 0, std::int64_t bin_count = 0) {
    Problem problem = *base;
    if (!problem.attributes.contains("min") && !problem.attributes.contains("max")) {
      problem.attributes.insert({{"min", min}, {"max", max}});
    } else if (scope == Scope::dtype) {
      return;
    }
    if (bin_count > 0) problem.attributes["bins"] = bin_count;
    const std::int64_t edge_count = std::get<std::int64_t>(problem.attributes.at("bins")) + 1;
    // By default, enough for every edge, and for several elements on every core.
    if (length == 0) length = std::max<std::int64_t>(std::ssize(kEdgeSteps) * edge_count, 397);
    problem.shape = {length};
    cases.push_back({std::move(name),
                     scope,
                     std::move(problem),
                     {{"x", elements}},
                     scope == Scope::list ? length : std::min(length, base->shape[0])});
  }

  void add_edges(std::string name, Scope scope, const AttributeValue& min,
                 const AttributeValue& max, std::int64_t length = 0, std::int64_t bin_count = 0) {
    add_case(std::move(name), scope, min, max, {.pattern = std::string(kBinEdgesPattern)}, length,
             bin_count);
  }

  void add_shared_cases() {
    const DType dtype = base->dtype;
    // No edge is a short binary fraction, so that a different order of operations moves some. The
    // range of u8 crosses 128, and that of i8 is wider than 127.
    const auto [min, max] = [&]() -> std::pair<AttributeValue, AttributeValue> {
      if (is_float(dtype)) return {-1.3, 2.9};
      if (dtype == DType::u8) return {std::int64_t{1}, std::int64_t{243}};
      if (dtype == DType::i8) return {std::int64_t{-101}, std::int64_t{90}};
      return {std::int64_t{-20011}, std::int64_t{17000}};
    }();
    add_edges("bin edges", Scope::tiling_key, min, max);
    if (!is_float(dtype))
      add_integer_edges(std::get<std::int64_t>(min), std::get<std::int64_t>(max));
    add_edges("edges of 1000 bins", Scope::dtype, min, max, 0, 1000);
    const FiniteRange finite = finite_range(dtype);
    Distribution outside{.low = -300, .high = 300, .specials = {finite.lowest, finite.highest}};
    if (is_float(dtype)) {
      outside.specials.append_range(std::array{kNanElement, kInfiniteElement, -kInfiniteElement});
    }
    add_case("out of range", Scope::tiling_key, std::int64_t{0}, std::int64_t{100}, outside);
    // The count exceeds 16 bits, and the exact integers of f32.
    const Distribution constant{.low = 2, .high = 2};
    add_case("one bin", Scope::tiling_key, min, max, constant, 70001);
    add_case("vendor hazard.count over 24 bits", Scope::list, min, max, constant, (1 << 24) + 3);
    if (is_float(dtype)) {
      add_case("vendor hazard.f32 count over 24 bits", Scope::list, min, max, constant,
               (1 << 24) + 3);
      cases.back().problem.attributes["out_dtype"] = std::string("f32");
    }
    if (is_float(dtype)) return add_float_ranges();
    add_integer_ranges();
  }

  /// An integer lies exactly on an inner edge only if the width and `bins` share a factor.
  void add_integer_edges(std::int64_t min, std::int64_t max) {
    const std::int64_t bin_count = std::get<std::int64_t>(base->attributes.at("bins"));
    const std::int64_t width =
        std::ranges::max(std::views::iota((max - min) / 2, max - min), {},
                         [&](std::int64_t candidate) { return std::gcd(candidate, bin_count); });
    add_edges("integer bin edges", Scope::tiling_key, min, min + width);
  }

  void add_float_ranges() {
    add_edges("vendor hazard.narrow range", Scope::dtype, 0.0,
              base->dtype == DType::f32 ? 5e-7 : 0.01);
    const double highest = finite_range(base->dtype).highest;
    add_edges("vendor hazard.widest range", Scope::dtype, -highest, highest);
    if (base->dtype != DType::f32) return;
    add_edges("vendor hazard.product overflows", Scope::dtype, 0.0, 1e38);
    add_edges("vendor hazard.rounding passes the last bin", Scope::list, 0.0, 3.0, 6, 12000002);
  }

  void add_integer_ranges() {
    const auto [lowest, highest] = get_integer_limits(base->dtype);
    add_edges("vendor hazard.widest range", Scope::dtype, lowest, highest);
    add_edges("vendor hazard.product overflows", Scope::dtype, std::int64_t{0}, highest / 2 + 1);
    // Neither f32 nor, for i64, f64 can hold these bounds.
    if (size_bytes(base->dtype) >= 4) {
      add_edges("large bounds", Scope::tiling_key, highest / 3, highest / 3 + 57);
    }
  }

  const Problem* base;
  std::vector<EdgeCase> cases = {};
};

}  // namespace

void fill_bin_edges(InputBuilder& builder, const Range& range) {
  const MutableTensorView x = builder.allocate(kX);
  const std::int64_t bin_count = builder.call().integer(kBins);
  const std::int64_t step_count = std::ssize(kEdgeSteps);
  const std::int64_t stride =
      ceil_div(bin_count, std::max<std::int64_t>(x.elements() / step_count - 1, 1));
  const auto write_edge = is_float(x.dtype()) ? write_float_edge : write_integer_edge;
  for (std::int64_t index = 0; index < x.elements(); ++index) {
    const std::int64_t ordinal = index / step_count;
    const std::int64_t edge =
        ordinal == 0 ? 0 : bin_count - (ordinal - 1) * stride % (bin_count + 1);
    write_edge(x.dtype(), range, bin_count, edge, kEdgeSteps.at(index % step_count),
               x.data() + index * size_bytes(x.dtype()));
  }
}

std::vector<EdgeCase> list_histogram_edge_cases(const Problem& base) {
  BinCaseList list{&base};
  list.add_shared_cases();
  list.add_edges("equal bounds", Scope::tiling_key, std::int64_t{3}, std::int64_t{3});
  if (!is_float(base.dtype)) {
    const auto [lowest, highest] = get_integer_limits(base.dtype);
    list.add_edges("vendor hazard.equal lowest bounds", Scope::dtype, lowest, lowest);
    list.add_edges("vendor hazard.equal highest bounds", Scope::dtype, highest, highest);
    return std::move(list.cases);
  }
  list.add_case("nan bound", Scope::dtype, -4.0, kNanElement, {});
  list.add_case("vendor hazard.infinite max", Scope::dtype, -4.0, kInfiniteElement,
                {.specials = {kInfiniteElement}});
  if (base.dtype == DType::f32) {
    list.add_edges("vendor hazard.equal large bounds", Scope::dtype, 0x1p25, 0x1p25);
  }
  return std::move(list.cases);
}

std::vector<EdgeCase> list_histc_edge_cases(const Problem& base) {
  BinCaseList list{&base};
  list.add_shared_cases();
  // Equal bounds select the range of the data. 0 is outside that range, and its far end is the last
  // element alone.
  const AttributeValue zero = std::int64_t{0};
  const double limit = size_bytes(base.dtype) == 1 ? 120 : 2000;
  list.add_case("positive data range", Scope::tiling_key, zero, zero,
                {.low = limit / 12, .high = limit / 7, .pattern = "large_row_ends"}, 59);
  if (base.dtype != DType::u8) {
    list.add_case("negative data range", Scope::tiling_key, zero, zero,
                  {.low = -limit / 7, .high = -limit / 12, .pattern = "large_row_ends"}, 59);
    list.add_edges("max 0", Scope::dtype, std::int64_t{-100}, zero);
  }
  list.add_case("constant data range", Scope::tiling_key, zero, zero, {.low = 7, .high = 7});
  list.add_case("equal nonzero bounds", Scope::dtype, std::int64_t{3}, std::int64_t{3},
                {.low = 0, .high = limit});
  return std::move(list.cases);
}

}  // namespace npuref::ops::histogram
