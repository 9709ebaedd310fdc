#include <npuref/input_builder.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <compare>
#include <cstring>
#include <limits>
#include <vector>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "core/parallel.hpp"
#include "core/partition.hpp"
#include "simd/elements.hpp"
#include "simd/random.hpp"

namespace npuref {
namespace {

using Kind = Distribution::Kind;
using Purpose = RandomStream::Purpose;

enum class Pattern : std::uint8_t { none, sorted, integers, large_row_ends, bit_patterns };

/// For a pattern that determines every value, and would therefore ignore these settings.
void require_pattern_alone(std::string_view name, const Distribution& distribution) {
  const Distribution defaults;
  if (distribution.kind != defaults.kind || distribution.low != defaults.low ||
      distribution.high != defaults.high || distribution.outliers ||
      !distribution.specials.empty()) {
    fail("pattern {} determines every value of {}; remove its range, outliers and specials",
         distribution.pattern, name);
  }
}

Pattern parse_pattern(std::string_view name, const Distribution& distribution) {
  constexpr std::array<std::string_view, 5> kNames = {"", "sorted", "integers", "large_row_ends",
                                                      "bit_patterns"};
  const auto* const found = std::ranges::find(kNames, distribution.pattern);
  if (found == kNames.end()) {
    fail("{} has no pattern '{:.80}'; use {}, or one that the operator defines for this input",
         name, distribution.pattern, listed(std::span(kNames).subspan(1), std::identity{}));
  }
  const auto pattern = static_cast<Pattern>(found - kNames.begin());
  if (pattern == Pattern::bit_patterns) require_pattern_alone(name, distribution);
  return pattern;
}

void validate_distribution(std::string_view name, DType dtype, const Distribution& distribution) {
  const bool nan_constant = std::isnan(distribution.low) && std::isnan(distribution.high);
  if (distribution.kind == Kind::uniform && !(distribution.low <= distribution.high) &&
      !nan_constant) {
    fail("the range of {} is [{}, {}], but must not end below its start; give LO <= HI", name,
         distribution.low, distribution.high);
  }
  if (distribution.kind == Kind::normal &&
      (!std::isfinite(distribution.mean) || !std::isfinite(distribution.deviation) ||
       distribution.deviation < 0)) {
    fail("{} has mean {} and deviation {}; give finite numbers, the deviation not below 0", name,
         distribution.mean, distribution.deviation);
  }
  if (!is_integral(dtype)) return;
  if ((distribution.kind == Kind::uniform && nan_constant) ||
      std::ranges::any_of(distribution.specials, [](double value) { return std::isnan(value); })) {
    fail("{} should hold NaN, which {} cannot; use a float dtype or other values", name,
         to_string(dtype));
  }
  if (distribution.kind == Kind::uniform && distribution.low < distribution.high &&
      std::ceil(distribution.low) > std::floor(distribution.high)) {
    fail("the range of {} is [{}, {}], which holds no {} value; widen it", name, distribution.low,
         distribution.high, to_string(dtype));
  }
}

/// Fills a flat tensor of any dtype but c64.
class TensorFiller {
 public:
  TensorFiller(const MutableTensorView& tensor, const Distribution& distribution,
               const RandomStream& stream)
      : tensor_(tensor),
        distribution_(&distribution),
        stream_(stream),
        range_(finite_range(tensor.dtype())) {}

  void fill(Pattern pattern, std::int64_t row_length) const {
    if (pattern == Pattern::bit_patterns) return fill_bit_patterns();
    constexpr std::int64_t kCostInBytes =
        32;  // TensorFiller an element takes as long as moving these.
    const Partition chunks = Partition::by_size(tensor_.elements(), kRandomChunkSize);
    parallel_for(chunks.chunk_count, capped_product(tensor_.elements(), kCostInBytes),
                 [&](std::int64_t chunk) { fill_chunk(chunk, chunks[chunk]); });
    if (pattern != Pattern::none) transform_values(pattern, row_length);
    if (distribution_->outliers) {
      replace(std::max<std::int64_t>(1, tensor_.elements() / 1000), Purpose::outliers,
              [&](std::int64_t /*ordinal*/, double old) {
                return std::isfinite(old) ? clamp_to_range(1000 * old) : old;
              });
    }
    replace(std::ssize(distribution_->specials), Purpose::specials,
            [&](std::int64_t ordinal, double /*old*/) { return distribution_->specials[ordinal]; });
  }

 private:
  [[nodiscard]] double clamp_to_range(double value) const {
    return std::min(std::max(value, range_.lowest), range_.highest);
  }

  [[nodiscard]] std::byte* get_address(std::int64_t index) const {
    return tensor_.data() + index * size_bytes(tensor_.dtype());
  }

  void fill_chunk(std::int64_t chunk, IndexRange range) const {
    alignas(64) std::array<double, kRandomChunkSize> values;
    if (distribution_->kind == Kind::normal) {
      draw_normal(stream_, chunk, values.data());
      for (double& value : values)
        value = clamp_to_range(distribution_->mean + distribution_->deviation * value);
    } else if (!(distribution_->low < distribution_->high)) {
      values.fill(std::isfinite(distribution_->low) ? clamp_to_range(distribution_->low)
                                                    : distribution_->low);
    } else if (is_integral(tensor_.dtype())) {
      return with_integer_type(tensor_.dtype(),
                               [&]<class T>(T) { fill_integers<T>(chunk, range); });
    } else {
      draw_uniform(stream_, chunk, values.data());
      const double low = clamp_to_range(distribution_->low);
      const double high = clamp_to_range(distribution_->high);
      // The width high - low could overflow.
      for (double& value : values) {
        value = std::min(std::max(low * (1 - value) + high * value, low), high);
      }
    }
    write_elements(values.data(), tensor_.dtype(), get_address(range.begin), range.count);
  }

  /// Two words an element and no floats, so that every 64-bit value can occur.
  template <class T>
  void fill_integers(std::int64_t chunk, IndexRange range) const {
    std::array<std::uint32_t, 2 * kRandomChunkSize> words;
    draw_words(stream_, 2 * chunk, words.data());
    draw_words(stream_, 2 * chunk + 1, words.data() + kRandomChunkSize);
    const auto to_unsigned = [&](double bound) {
      return static_cast<std::uint64_t>(saturated<T>(clamp_to_range(bound)));
    };
    const std::uint64_t low = to_unsigned(std::ceil(distribution_->low));
    const std::uint64_t choices =
        to_unsigned(std::floor(distribution_->high)) - low + 1;  // 0 means 2^64.
    auto* target = reinterpret_cast<T*>(get_address(range.begin));
    for (std::int64_t index = 0; index < range.count; ++index) {
      const std::uint64_t bits = (std::uint64_t{words[2 * index + 1]} << 32U) | words[2 * index];
      target[index] = static_cast<T>(low + (choices == 0 ? bits : below(choices, bits)));
    }
  }

  void transform_values(Pattern pattern, std::int64_t row_length) const {
    const std::int64_t count = tensor_.elements();
    require_memory(capped_product(count, sizeof(double)), "applying a pattern");
    std::vector<double> values(count);
    read_elements(tensor_.dtype(), tensor_.data(), values.data(), count);
    if (pattern == Pattern::sorted) {
      std::ranges::sort(values,
                        [](double a, double b) { return std::is_lt(std::strong_order(a, b)); });
    } else if (pattern == Pattern::integers) {
      for (double& value : values) value = std::rint(value);
    } else {
      // The square of the last element then weighs as much as those of all the others.
      const double factor = std::floor(std::sqrt(static_cast<double>(row_length)));
      for (std::int64_t end = row_length; count > 0 && end <= count; end += row_length) {
        double& last = values[end - 1];
        if (std::isfinite(last)) last = clamp_to_range(factor * last);
      }
    }
    write_elements(values.data(), tensor_.dtype(), tensor_.data(), count);
  }

  /// Alternates random bits with the encodings that a conversion or an addition does not preserve.
  void fill_bit_patterns() const {
    const std::int64_t width = size_bytes(tensor_.dtype());
    const std::uint64_t sign = std::uint64_t{1} << (8 * width - 1);
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    std::uint64_t infinity = 0;
    write_elements(&kInfinity, tensor_.dtype(), reinterpret_cast<std::byte*>(&infinity), 1);
    // As floats: -0, a signalling NaN, quiet NaNs with payloads, a subnormal, infinities, the max.
    const std::array<std::uint64_t, 8> encodings = {
        sign, infinity | 1U, ~std::uint64_t{0}, sign - 1,
        1,    infinity,      infinity | sign,   infinity - 1};
    for (std::int64_t index = 0; index < tensor_.elements(); ++index) {
      std::uint64_t bits =
          index % 2 == 0 ? encodings.at(index / 2 % encodings.size()) : stream_.bits(index);
      if (tensor_.dtype() == DType::boolean) bits &= 1U;
      std::memcpy(get_address(index), &bits, width);
    }
  }

  /// Changes `count` distinct elements: one in each of as many equal index ranges of the tensor.
  template <class Replacement>
  void replace(std::int64_t count, Purpose purpose, const Replacement& replacement) const {
    count = std::min(count, tensor_.elements());
    const RandomStream indices{stream_.seed, stream_.tensor, purpose};
    for (std::int64_t ordinal = 0; ordinal < count; ++ordinal) {
      const std::int64_t size = tensor_.elements() / count;
      const std::int64_t choices = ordinal + 1 < count ? size : tensor_.elements() - ordinal * size;
      std::byte* address = get_address(
          ordinal * size + static_cast<std::int64_t>(below(choices, indices.bits(ordinal))));
      const double value = replacement(ordinal, read_element(tensor_.dtype(), address, 0));
      write_elements(&value, tensor_.dtype(), address, 1);
    }
  }

  MutableTensorView tensor_;
  const Distribution* distribution_;
  RandomStream stream_;
  FiniteRange range_;
};

}  // namespace

InputBuilder::InputBuilder(const Call& described, const GenerateOptions& options)
    : call_(described), seed_(options.seed) {
  for (const auto& [name, distribution] : options.distributions) {
    const std::size_t input = call_.op().input_index(name);
    if (!call_.input(input).present()) {
      fail("values were specified for {}, which this problem does not have; leave them out", name);
    }
    validate_distribution(name, call_.input(input).dtype(), distribution);
    overrides_[input] = &distribution;
  }
}

bool InputBuilder::has_pattern(std::size_t input, std::string_view pattern) const {
  if (!has_distribution_override(input) || overrides_[input]->pattern != pattern) return false;
  require_pattern_alone(call_.op().inputs[input].name, *overrides_[input]);
  return true;
}

void InputBuilder::draw(std::size_t input, const Distribution& fallback) {
  if (!call_.input(input).present()) return;
  const Distribution& distribution =
      has_distribution_override(input) ? *overrides_[input] : fallback;
  const Pattern pattern = parse_pattern(call_.op().inputs[input].name, distribution);
  const MutableTensorView tensor = allocate(input);
  const DType dtype = real_part_type(tensor.dtype());
  const std::int64_t part_count = size_bytes(tensor.dtype()) / size_bytes(dtype);
  const Shape& shape = tensor.shape();
  TensorFiller({tensor.data(), dtype, {part_count * shape.elements()}}, distribution,
               {seed_, get_input_stream(input)})
      .fill(pattern, part_count * (shape.rank() == 0 ? 1 : shape.extents().back()));
}

MutableTensorView InputBuilder::allocate(std::size_t input) {
  const Tensor tensor(call_.input(input).spec());
  call_.set_input(input, tensor);
  return static_cast<const MutableTensorView&>(tensor);
}

std::uint64_t InputBuilder::bits(std::size_t input, std::uint64_t counter) const {
  return RandomStream{seed_, get_input_stream(input), Purpose::structure}.bits(counter);
}

}  // namespace npuref
