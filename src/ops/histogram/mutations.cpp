#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <string_view>

#include "ops/histogram/reference.hpp"
#include "simd/elements.hpp"

namespace npuref::ops::histogram {
namespace {

/// The steps from an element's offset to its position among the bins.
enum class Order : std::uint8_t { multiply_first, divide_first, by_scale, by_bin_width };
enum class Edges : std::uint8_t { correct, without_max, clamped, closed_above, nearest };

/// A way to bin that may differ from the rule.
struct Variant {
  std::string_view description;
  Order order = Order::multiply_first;
  Edges edges = Edges::correct;
  /// Unless this is given, that of the rule: f32 for floats, and all but exact for integers.
  std::optional<DType> arithmetic = {};
};

constexpr auto kVariants = std::to_array<Variant>({
    {.description = "leaves elements equal to max out of the last bin",
     .edges = Edges::without_max},
    {.description = "counts elements outside the range in the end bins", .edges = Edges::clamped},
    {.description = "puts an element on an edge in the lower bin", .edges = Edges::closed_above},
    {.description = "rounds to the nearest bin, not down", .edges = Edges::nearest},
    {.description = "finds bins in float64", .arithmetic = DType::f64},
    {.description = "finds bins in f32", .arithmetic = DType::f32},
    {.description = "divides by max - min before it multiplies by bins",
     .order = Order::divide_first,
     .arithmetic = DType::f32},
    {.description = "multiplies by a precomputed bins / (max - min)",
     .order = Order::by_scale,
     .arithmetic = DType::f32},
    {.description = "divides by a precomputed bin width",
     .order = Order::by_bin_width,
     .arithmetic = DType::f32},
    {.description = "finds bins in f16", .arithmetic = DType::f16},
    {.description = "finds bins in f16, dividing first",
     .order = Order::divide_first,
     .arithmetic = DType::f16},
    {.description = "finds bins in f16, with a precomputed scale",
     .order = Order::by_scale,
     .arithmetic = DType::f16},
});

/// The counts of a kernel that follows a variant. They are computed only if they are streamed.
class VariantCounts final : public Reference {
 public:
  VariantCounts(const TensorView& x, double low, double high, const TensorSpec& y,
                const Variant& variant)
      : x_(x),
        variant_(variant),
        y_dtype_(y.dtype),
        arithmetic_(variant.arithmetic.value_or(is_float(x.dtype()) ? DType::f32 : DType::f64)),
        bins_(y.shape.elements()),
        low_(low),
        high_(high) {}

  void stream(const ReferenceOptions& /*options*/,
              FunctionRef<void(const ReferenceBlock&)> sink) const override {
    std::vector<double> counts(bins_);
    std::array<double, kBatch> values{};
    std::array<double, kBatch> positions;
    for (std::int64_t first = 0; first < x_.elements(); first += kBatch) {
      const std::int64_t count = std::min(kBatch, x_.elements() - first);
      read_elements(x_.dtype(), x_.data() + first * size_bytes(x_.dtype()), values.data(), count);
      positions = values;
      compute_positions(std::span(positions).first(count));
      for (std::int64_t at = 0; at < count; ++at) {
        if (is_counted(values[at])) ++counts[find_bin(positions[at])];
      }
    }
    const Tensor y(y_dtype_, {bins_});
    write_elements(counts.data(), y_dtype_, y.data(), bins_);
    sink({.count = bins_, .bytes = y.data()});
  }

 private:
  static constexpr std::int64_t kBatch = 1024;

  void round(std::span<double> values) const {
    alignas(double) std::array<std::byte, kBatch * sizeof(double)> narrow;
    write_elements(values.data(), arithmetic_, narrow.data(), std::ssize(values));
    read_elements(arithmetic_, narrow.data(), values.data(), std::ssize(values));
  }

  [[nodiscard]] double rounded(double value) const {
    round({&value, 1});
    return value;
  }

  /// Turns elements into their positions among the bins, rounding after every step.
  void compute_positions(std::span<double> values) const {
    const double low = rounded(low_);
    const double width = rounded(rounded(high_) - low);
    const double bins = rounded(static_cast<double>(bins_));
    const auto step = [&](double factor, double divisor) {
      for (double& value : values) value = value * factor / divisor;
      round(values);
    };
    round(values);
    for (double& value : values) value -= low;
    round(values);
    switch (variant_.order) {
      case Order::multiply_first:
        step(bins, 1);
        return step(1, width);
      case Order::divide_first:
        step(1, width);
        return step(bins, 1);
      case Order::by_scale:
        return step(rounded(bins / width), 1);
      case Order::by_bin_width:
        return step(1, rounded(width / bins));
    }
  }

  [[nodiscard]] bool is_counted(double value) const {
    if (variant_.edges == Edges::clamped) return !std::isnan(value);
    return value >= low_ && (variant_.edges == Edges::without_max ? value < high_ : value <= high_);
  }

  [[nodiscard]] std::int64_t find_bin(double position) const {
    if (variant_.edges == Edges::closed_above) position = std::ceil(position) - 1;
    if (variant_.edges == Edges::nearest) position = std::nearbyint(position);
    return std::clamp<std::int64_t>(saturated<std::int64_t>(position), 0, bins_ - 1);
  }

  TensorView x_;
  Variant variant_;
  DType y_dtype_;
  DType arithmetic_;
  std::int64_t bins_;
  double low_;
  double high_;
};

}  // namespace

std::vector<Mutation> make_bin_mutations(const TensorView& x, double low, double high,
                                         const TensorSpec& y) {
  std::vector<Mutation> mutations;
  mutations.reserve(kVariants.size());
  for (const Variant& variant : kVariants) {
    mutations.push_back({Cause::bin_edges, std::string(variant.description),
                         std::make_unique<VariantCounts>(x, low, high, y, variant)});
  }
  return mutations;
}

}  // namespace npuref::ops::histogram
