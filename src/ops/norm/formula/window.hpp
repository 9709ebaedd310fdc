#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>

#include <Eigen/Core>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "operator/reference.hpp"
#include "operator/rounding.hpp"
#include "operator/sum_bound.hpp"
#include "ops/norm/problem.hpp"
#include "simd/convert.hpp"
#include "simd/elementwise.hpp"
#include "simd/sum.hpp"
#include "tiling/planning.hpp"

// What both formulas work with. They take a tensor a window at a time: a few full rows, or a chunk
// of one. Eigen does the element-wise steps; its own sums would change with alignment.
namespace npuref::norm {

/// A run of float64 values. What is assigned to it is evaluated on the chosen instruction set.
class Values : public Eigen::Map<Eigen::ArrayXd> {
 public:
  Values(double* first, std::int64_t count) : Map(first, count) {}

  template <class Expression>
  Values& operator=(const Eigen::ArrayBase<Expression>& expression) {
    simd::assign(data(), size(), expression.derived());
    return *this;
  }
  template <class Operand>
  Values& operator+=(const Operand& operand) {
    return *this = *this + operand;
  }
  template <class Operand>
  Values& operator-=(const Operand& operand) {
    return *this = *this - operand;
  }
  template <class Operand>
  Values& operator*=(const Operand& operand) {
    return *this = *this * operand;
  }
};

using Sink = FunctionRef<void(const ReferenceBlock&)>;

inline constexpr double kUnbounded = std::numeric_limits<double>::infinity();
/// Sums are taken in f32 even where other steps are rounded to 16 bits.
inline constexpr Rounding kSums = {};

/// The order of a golden's additions follows from these, so they are part of its format.
inline constexpr std::int64_t kWindowColumns = 8192;
inline constexpr std::int64_t kMaxWindowRows = 64;

struct Window {
  IndexRange rows;
  IndexRange columns;

  [[nodiscard]] std::int64_t elements() const { return rows.count * columns.count; }
};

/// How a problem is partitioned into windows.
struct Windows {
  explicit Windows(RowShape source)
      : shape(source),
        chunks(source.columns == 0 ? Partition{1, 0, 0}
                                   : Partition::by_size(source.columns, kWindowColumns)),
        width(std::min(source.columns, kWindowColumns)),
        height(
            std::clamp<std::int64_t>(1024 / std::max<std::int64_t>(width, 1), 1, kMaxWindowRows)) {}

  [[nodiscard]] std::int64_t get_first_element(const Window& window) const {
    return window.rows.begin * shape.columns + window.columns.begin;
  }

  RowShape shape;
  Partition chunks;
  std::int64_t width;
  std::int64_t height;
};

/// Memory for one window of float64 values.
struct Plane {
  double* data = nullptr;

  [[nodiscard]] Values all(const Window& window) const { return {data, window.elements()}; }
  [[nodiscard]] Values row(const Window& window, std::int64_t index) const {
    return {data + index * window.columns.count, window.columns.count};
  }
  void read(const TensorView& tensor, std::int64_t first, std::int64_t count) const {
    simd::widen(tensor.dtype(), tensor.data() + first * size_bytes(tensor.dtype()), data, count);
  }
};

/// Allocates planes from one block of memory.
class Planes {
 public:
  Planes(const Windows& windows, std::int64_t count)
      : stride_(align_up(windows.height * windows.width, 8) + 40), memory_(8 * stride_ * count) {}

  Plane take() { return {memory_.data<double>() + stride_ * taken_++}; }

 private:
  std::int64_t stride_;  // The gap keeps planes from sharing cache sets.
  Scratch memory_;
  std::int64_t taken_ = 0;
};

[[nodiscard]] inline double sum_values(const Values& terms) {
  return simd::sum(terms.data(), terms.size());
}

/// How a pass accumulates its sums along rows.
enum class Accumulation : std::uint8_t { value_only, with_bound, running_f32 };

/// Adds to a sum along a row. Without a bound, only its total is valid.
inline void accumulate(SumBound& sum, const Values& terms, Accumulation accumulation) {
  if (accumulation == Accumulation::value_only) {
    sum.total += sum_values(terms);
    return;
  }
  auto running_sum = static_cast<float>(sum.total);
  sum.add(std::span(terms.data(), terms.size()));
  if (accumulation != Accumulation::running_f32) return;
  for (const double term : terms) running_sum += static_cast<float>(term);
  sum.total = running_sum;
}

/// z = (alpha * a + b) + bias, and how far a kernel's z may be from it.
class ResidualReader {
 public:
  struct Addends {
    const TensorView& a;
    const TensorView& b;
    double alpha = 1;
    const TensorView* bias = nullptr;
    bool bias_has_rows = false;
  };
  static constexpr std::int64_t kPlanes = 3;

  ResidualReader(const Addends& addends, const Windows& windows, const ReferenceOptions& options,
                 Planes& planes)
      : z(planes.take()),
        error(planes.take()),
        spare(planes.take()),
        addends_(addends),
        windows_(windows),
        with_bounds_(options.with_bounds),
        step_(Rounding::of(options.intermediates)) {}

  void read(const Window& window) const {
    const std::int64_t first = windows_.get_first_element(window);
    const double alpha = addends_.alpha;
    z.read(addends_.a, first, window.elements());
    spare.read(addends_.b, first, window.elements());
    Values sum = z.all(window);
    const Values b = spare.all(window);
    if (with_bounds_) {
      // With a bias, any two of the three may be added first.
      const double a_roundings = (alpha != 1 ? 1 : 0) + (addends_.bias != nullptr ? 2 : 0);
      const double b_roundings = addends_.bias != nullptr ? 2 : 0;
      error.all(window) =
          step_.relative * ((alpha * sum + b).abs() + a_roundings * std::abs(alpha) * sum.abs() +
                            b_roundings * b.abs()) +
          (std::abs(alpha) + 4) * step_.absolute;
    }
    sum = alpha * sum + b;
    if (addends_.bias != nullptr) add_bias(window, first);
  }

  Plane z, error;
  Plane spare;  ///< Free between one `read` and the next.

 private:
  void add_bias(const Window& window, std::int64_t first) const {
    const bool has_rows = addends_.bias_has_rows;
    spare.read(*addends_.bias, has_rows ? first : window.columns.begin,
               has_rows ? window.elements() : window.columns.count);
    for (std::int64_t row = 0; row < window.rows.count; ++row) {
      const Values bias = spare.row(window, has_rows ? row : 0);
      z.row(window, row) += bias;
      if (with_bounds_) error.row(window, row) += 2 * step_.relative * bias.abs();
    }
  }

  Addends addends_;
  const Windows& windows_;
  bool with_bounds_;
  Rounding step_;
};

/// A NaN or infinite value must be matched, which a bound of zero says; a finite value whose bound
/// is not a number has none.
[[nodiscard]] inline double resolve_bound(double value, double bound) {
  if (!std::isfinite(value)) return 0;
  return std::isnan(bound) ? kUnbounded : bound;
}

inline void resolve_bounds(const Values& values, Values bounds) {
  if (std::isfinite(sum_values(bounds))) return;
  for (Eigen::Index at = 0; at < values.size(); ++at)
    bounds[at] = resolve_bound(values[at], bounds[at]);
}

/// Counts the rows in which rounding alone can move a normalised value by a visible amount.
class Conditioning {
 public:
  explicit Conditioning(const ReferenceOptions& options)
      : options_(options),
        visible_(std::max(0.01, 32 * Rounding::of(options.intermediates).relative)) {}

  void add_row(double normalised_error) {
    if (normalised_error > visible_) ++ill_rows_;
  }

  void warn(RowShape shape) const {
    // A row of one element is normalised to zero by definition.
    if (options_.warnings == nullptr || ill_rows_ == 0 || shape.columns < 2) return;
    options_.warnings->push_back(fmt::format(
        "{} of {} rows are ill-conditioned: their spread is so small relative to their mean that "
        "rounding alone can move a normalised value by over {:.2g}",
        ill_rows_.load(), shape.rows, visible_));
  }

 private:
  const ReferenceOptions& options_;
  double visible_;
  std::atomic<std::int64_t> ill_rows_ = 0;
};

/// Arithmetic in float64 on an element takes about as long as moving this many bytes in cache.
[[nodiscard]] inline std::int64_t estimate_formula_bytes(RowShape shape) {
  return capped_product(shape.rows, 48 * (shape.columns + 32));
}

}  // namespace npuref::norm
