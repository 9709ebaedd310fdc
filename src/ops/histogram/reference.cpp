#include "ops/histogram/reference.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <functional>
#include <mutex>

#include "core/memory.hpp"
#include "core/tasks.hpp"
#include "operator/reference_blocks.hpp"
#include "simd/convert.hpp"
#include "simd/elements.hpp"
#include "simd/elementwise.hpp"

namespace npuref::ops::histogram {
namespace {

__extension__ using Int128 = __int128;

constexpr std::int64_t kReferenceBatch = 512;

/// The elements in `batch` as `T`, which is their own type, float, double or int64.
template <class T>
const T* read_batch(const TensorView& x, IndexRange batch, T* buffer) {
  const std::byte* const source = x.data() + batch.begin * size_bytes(x.dtype());
  if (x.dtype() == dtype_of<T>()) return reinterpret_cast<const T*>(source);
  with_element_type(x.dtype(), [&]<class Element>(Element) {
    // Its type depends on `Element`, so that Clang does not check the discarded branches.
    [[maybe_unused]] std::conditional_t<std::is_void_v<Element>, void, T>* const target = buffer;
    if constexpr (std::is_same_v<T, double>) {
      read_elements(x.dtype(), source, target, batch.count);
    } else if constexpr (std::is_same_v<T, float> && !std::is_integral_v<Element>) {
      simd::widen(x.dtype(), source, target, batch.count);
    } else if constexpr (std::is_integral_v<Element> &&
                         (std::is_same_v<T, float> || sizeof(T) == 8)) {
      simd::vectorize(
          [=] { std::copy_n(reinterpret_cast<const Element*>(source), batch.count, buffer); });
    }
  });
  return buffer;
}

template <class Body>
void for_each_reference_batch(IndexRange elements, const Body& body) {
  for (std::int64_t first = elements.begin; first < elements.end(); first += kReferenceBatch) {
    body(IndexRange{first, std::min(kReferenceBatch, elements.end() - first)});
  }
}

/// The minimum and maximum of a non-empty `x`. A NaN becomes the maximum.
template <class T>
Range compute_min_max(const TensorView& x) {
  const auto get_min = [](T a, T b) { return b < a ? b : a; };
  const auto get_max = [](T a, T b) { return b > a || std::isunordered(b, b) ? b : a; };
  T storage{};
  const T first = *read_batch(x, {0, 1}, &storage);
  T min = first;
  T max = first;
  std::mutex mutex;
  for_each_task(x.elements(), x.bytes(), [&](IndexRange elements) {
    // One result for each index in a batch, since a float reduction does not vectorize.
    alignas(kCacheLineBytes) std::array<T, kReferenceBatch> buffer, minima, maxima;
    minima.fill(first);
    maxima.fill(first);
    const auto include = [=, low = minima.data(), high = maxima.data()](
                             const T* lows, const T* highs, std::int64_t count) {
      simd::vectorize([=] {
        for (std::int64_t at = 0; at < count; ++at) low[at] = get_min(low[at], lows[at]);
        for (std::int64_t at = 0; at < count; ++at) high[at] = get_max(high[at], highs[at]);
      });
    };
    for_each_reference_batch(elements, [&](IndexRange batch) {
      const T* const values = read_batch(x, batch, buffer.data());
      include(values, values, batch.count);
    });
    for (std::int64_t half = kReferenceBatch / 2; half > 0; half /= 2)
      include(&minima[half], &maxima[half], half);
    const std::scoped_lock lock(mutex);
    min = get_min(min, minima[0]);
    max = get_max(max, maxima[0]);
  });
  if constexpr (std::is_integral_v<T>) {
    return {{.integer = min}, {.integer = max}};
  } else {
    return {{.real = min}, {.real = max}};
  }
}

Range compute_data_range(const TensorView& x) {
  if (x.elements() == 0) return {};
  const Range range = with_element_type(x.dtype(), [&]<class T>(T) {
    return compute_min_max<std::conditional_t<std::is_integral_v<T>, T, float>>(x);
  });
  require_finite_data_range(range);
  return range;
}

/// Rounds to the 24 significant bits of f32, ties to even, with no limit on the exponent.
double round_significand(double value) {
  constexpr std::uint64_t kUnit = std::uint64_t{1} << 29U;
  const auto bits = std::bit_cast<std::uint64_t>(value);
  return std::bit_cast<double>((bits + kUnit / 2 - 1 + bits / kUnit % 2) / kUnit * kUnit);
}

/// bin = trunc((value - low) * bin_count / (high - low)), limited to the last bin. For floats each
/// step rounds to f32; for integers it is exact.
class BinFormula {
 public:
  BinFormula(const Range& range, DType dtype, std::int64_t bin_count) : bin_count_(bin_count) {
    const int margin = range.min == range.max ? 1 : 0;
    integer_low_ = Int128{range.min.integer} - margin;
    integer_high_ = Int128{range.max.integer} + margin;
    low_ = is_float(dtype) ? range.min.real - static_cast<float>(margin)
                           : static_cast<double>(integer_low_);
    high_ = is_float(dtype) ? range.max.real + static_cast<float>(margin)
                            : static_cast<double>(integer_high_);
    // While an integer's product is exact, rounding cannot carry its quotient to the next integer.
    const double product = (high_ - low_) * static_cast<double>(bin_count);
    const double magnitude = std::max({product, std::abs(low_), std::abs(high_)});
    if (is_float(dtype) ? product > 0 && product < 0x1p127 && bin_count <= 1 << 24
                        : magnitude <= 0x1p23) {
      arithmetic_ = DType::f32;
    } else if (!is_float(dtype) && magnitude <= 0x1p52 && bin_count < kTwoTo31) {
      arithmetic_ = DType::f64;
    }
  }

  [[nodiscard]] double get_low() const { return low_; }
  [[nodiscard]] double get_high() const { return high_; }

  /// Writes each element's bin, or `bin_count` for an element outside the range.
  void find_bins(const TensorView& x, IndexRange batch, std::int64_t* bins) const {
    if (arithmetic_ == DType::f32) return find_bins_in<float>(x, batch, bins);
    if (arithmetic_ == DType::f64) return find_bins_in<double>(x, batch, bins);
    is_float(x.dtype()) ? find_bins_scalar<double>(x, batch, bins)
                        : find_bins_scalar<std::int64_t>(x, batch, bins);
  }

 private:
  template <class Real>
  void find_bins_in(const TensorView& x, IndexRange batch, std::int64_t* bins) const {
    using Bits = std::conditional_t<sizeof(Real) == 4, std::int32_t, std::int64_t>;
    alignas(kCacheLineBytes) std::array<Real, kReferenceBatch> buffer;
    simd::vectorize([&, values = read_batch(x, batch, buffer.data())] {
      const auto low = static_cast<Real>(low_);
      const auto high = static_cast<Real>(high_);
      const auto bin_count = static_cast<Real>(bin_count_);
      const auto outside = static_cast<std::int32_t>(bin_count_);
      for (std::int64_t at = 0, count = batch.count; at < count; ++at) {
        const Real value = values[at];
        const Real position = (value - low) * bin_count / (high - low);
        // A mask, since a conditional division or conversion would not vectorize.
        const Bits inside = -static_cast<Bits>((value >= low) & (value <= high));
        const auto bin =
            static_cast<std::int32_t>(std::bit_cast<Real>(std::bit_cast<Bits>(position) & inside));
        bins[at] =
            std::max(std::min(bin, outside - 1), outside & ~static_cast<std::int32_t>(inside));
      }
    });
  }

  template <class T>
  void find_bins_scalar(const TensorView& x, IndexRange batch, std::int64_t* bins) const {
    std::array<T, kReferenceBatch> buffer;
    const T* const values = read_batch(x, batch, buffer.data());
    for (std::int64_t at = 0; at < batch.count; ++at) bins[at] = compute_bin(values[at]);
  }

  [[nodiscard]] std::int64_t compute_bin(double value) const {
    const bool is_inside = value >= low_ && value <= high_;
    if (!is_inside) return bin_count_;
    const double bin_count = static_cast<float>(bin_count_);
    const double product = round_significand(round_significand(value - low_) * bin_count);
    // Where f32 absorbs the margin of equal bounds, the value is the middle of the range.
    const double position = low_ == high_
                                ? bin_count / 2
                                : round_significand(product / round_significand(high_ - low_));
    return position < bin_count ? std::min(static_cast<std::int64_t>(position), bin_count_ - 1)
                                : bin_count_ - 1;
  }

  [[nodiscard]] std::int64_t compute_bin(std::int64_t value) const {
    if (value < integer_low_ || value > integer_high_) return bin_count_;
    const Int128 bin = (value - integer_low_) * bin_count_ / (integer_high_ - integer_low_);
    return std::min(static_cast<std::int64_t>(bin), bin_count_ - 1);
  }

  std::int64_t bin_count_;
  Int128 integer_low_;
  Int128 integer_high_;
  double low_;
  double high_;
  /// A hardware type that evaluates the formula without overflow or further rounding, if any does.
  std::optional<DType> arithmetic_;
};

class CountReference final : public Reference {
 public:
  CountReference(const TensorView& x, const Range& range, const TensorSpec& y)
      : x_(x),
        y_(y),
        formula_(range, x.dtype(), y.shape.elements()),
        // Each window is a pass over x. Its counters take 24 MiB and 4 % of the operands' size.
        windows_(
            Partition::by_size(y.shape.elements(), (3 << 20) + (x.bytes() + y.bytes()) / 200)) {
    if (windows_.chunk_count == 1) cached_counts_ = count_bins(windows_[0]);
  }

  void stream(const ReferenceOptions& /*options*/,
              FunctionRef<void(const ReferenceBlock&)> sink) const override {
    for (std::int64_t index = 0; index < windows_.chunk_count; ++index) {
      const IndexRange window = windows_[index];
      const Tensor counts = cached_counts_.present() ? cached_counts_ : count_bins(window);
      for_each_reference_block(
          0, window.count, 1, 32 * window.count, [&](IndexRange bins, ReferenceBlock block) {
            const Scratch memory(bins.count * size_bytes(y_.dtype));
            store_counts({counts.data() + 8 * bins.begin, DType::i64, {bins.count}},
                         {memory.data(), y_.dtype, {bins.count}});
            block.first += window.begin;
            block.bytes = memory.data();
            sink(block);
          });
    }
  }

  [[nodiscard]] std::vector<Mutation> make_mutations(const Outputs& /*got*/) const override {
    return make_bin_mutations(x_, formula_.get_low(), formula_.get_high(), y_);
  }

 private:
  /// Calls `count(bin)` for each element.
  template <class Count>
  void for_each_bin(IndexRange elements, const Count& count) const {
    alignas(kCacheLineBytes) std::array<std::int64_t, kReferenceBatch> bins;
    for_each_reference_batch(elements, [&](IndexRange batch) {
      formula_.find_bins(x_, batch, bins.data());
#pragma GCC unroll 8
      for (const std::int64_t bin : std::span(bins).first(batch.count)) count(bin);
    });
  }

  [[nodiscard]] Tensor count_bins(IndexRange window) const {
    constexpr std::int64_t kMaxPrivateCounters = 4 << 20;
    Tensor counts(DType::i64, {window.count});
    const std::span totals = counts.values<std::int64_t>();
    std::ranges::fill(totals, 0);
    const std::int64_t work_bytes = 16 * x_.elements();
    const std::int64_t task_count =
        std::min(choose_thread_count(work_bytes),
                 std::min(x_.elements(), kMaxPrivateCounters) / (y_.shape.elements() + 1));
    if (task_count > 0 && windows_.chunk_count == 1) {
      const Partition tasks = Partition::over_cores(x_.elements(), task_count);
      std::mutex mutex;
      parallel_for(tasks.chunk_count, work_bytes, [&](std::int64_t task) {
        std::vector<std::int64_t> task_counts(window.count + 1);
        for_each_bin(tasks[task],
                     [counters = task_counts.data()](std::int64_t bin) { ++counters[bin]; });
        const std::scoped_lock lock(mutex);
        std::ranges::transform(totals, task_counts, totals.begin(), std::plus());
      });
    } else {
      for_each_task(x_.elements(), work_bytes, [&](IndexRange elements) {
        for_each_bin(elements, [=](std::int64_t bin) {
          if (bin < window.begin || bin >= window.end()) return;
          std::atomic_ref(totals[bin - window.begin]).fetch_add(1, std::memory_order_relaxed);
        });
      });
    }
    require_capacity(totals, window.begin, y_.dtype);
    return counts;
  }

  TensorView x_;
  TensorSpec y_;
  BinFormula formula_;
  Partition windows_;
  Tensor cached_counts_;
};

}  // namespace

std::unique_ptr<Reference> make_reference(const TensorView& x, const std::optional<Range>& range,
                                          const TensorSpec& y) {
  if (range) require_valid_range(*range, x.dtype());
  return std::make_unique<CountReference>(x, range ? *range : compute_data_range(x), y);
}

}  // namespace npuref::ops::histogram
