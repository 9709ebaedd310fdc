#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <mutex>
#include <vector>

#include "core/tasks.hpp"
#include "operator/reference_blocks.hpp"
#include "operator/rounding.hpp"
#include "operator/sum_bound.hpp"
#include "ops/dynamic_scatter/inputs.hpp"
#include "simd/convert.hpp"
#include "simd/elements.hpp"
#include "simd/sum.hpp"

namespace npuref::ops::dynamic_scatter {
namespace {

using Sink = FunctionRef<void(const ReferenceBlock&)>;
using Points = std::span<const std::int32_t>;

void stream_indices(std::size_t output, Points indices, Sink sink) {
  for_each_reference_block(output, std::ssize(indices), 1,
                           2 * std::ssize(indices) * voxel::kIndexBytes,
                           [&](IndexRange rows, ReferenceBlock block) {
                             block.bytes = std::as_bytes(indices.subspan(rows.begin)).data();
                             sink(block);
                           });
}

void stream_cells(const TensorView& coors, const voxel::Groups& groups, Sink sink) {
  const std::int64_t voxels = std::ssize(groups.offsets);
  const std::int64_t columns = coors.shape()[1];
  const auto compute = [&](IndexRange rows, ReferenceBlock block) {
    const Scratch cells(block.count * voxel::kIndexBytes);
    const auto* const source = coors.values<std::int32_t>().data();
    for (std::int64_t row = 0; row < rows.count; ++row) {
      const std::int32_t* const cell =
          source + columns * groups.order[groups.offsets[rows.begin + row]];
      std::int32_t* const target = cells.data<std::int32_t>() + columns * row;
      std::memcpy(target, cell, voxel::kAxes * voxel::kIndexBytes);
      target[columns - 1] = cell[columns - 1];
    }
    block.bytes = cells.data();
    sink(block);
  };
  for_each_reference_block(kVoxelCoors, voxels, columns, voxels * kCacheLineBytes, compute);
}

/// Whether `candidate`, a later point's feature, replaces the maximum so far.
bool replaces_maximum(float candidate, float maximum) {
  const bool is_number = !std::isnan(maximum);
  const bool is_not_greater = candidate <= maximum;
  return is_number && !is_not_greater;
}

/// The result under one admissible order of the points.
class VoxelReducer {
 public:
  VoxelReducer(const Call& call, const voxel::Sizes& sizes, const voxel::Groups& groups,
               const ReferenceOptions& options)
      : feats_(call.input(kFeats).data()),
        row_bytes_(sizes.row_bytes()),
        sizes_(sizes),
        groups_(groups),
        reduce_(voxel::get_reduce(call)),
        with_bounds_(options.with_bounds),
        rounding_(Rounding::of(options.intermediates)),
        // A voxel's points are usually added by a running sum.
        allowance_(std::max(options.sum_allowance, SumAllowance::estimated)) {}

  void stream_sums(Sink sink) const {
    const auto add_rows = [&](IndexRange voxels, double* sums, double* bounds) {
      const std::int64_t channels = sizes_.channels;
      std::vector<double> magnitudes(channels);
      std::vector<float> buffer(channels);
      UncancelledMagnitude uncancelled;
      std::fill_n(sums, voxels.count * channels, 0.0);
      for (std::int64_t row = 0; row < voxels.count; ++row) {
        uncancelled.add(reduce_voxel(groups_.get_positions(voxels.begin + row),
                                     sums + row * channels, bounds + row * channels,
                                     magnitudes.data(), buffer.data()));
      }
      return uncancelled.get_mean();
    };
    stream_features(add_rows, sink);
  }

  /// Of tied points the first is the argmax, unless `preferred`, a mask, names another. The
  /// `dropped` points ascend.
  void stream_maxima(const std::uint8_t* preferred, Points dropped, Sink sink) const {
    const std::int64_t bytes = sizes_.points * sizes_.mask_row_bytes();
    const Scratch memory(bytes);
    auto* const mask = memory.data<std::uint8_t>();
    for_each_task(bytes, bytes,
                  [&](IndexRange part) { std::fill_n(mask + part.begin, part.count, 0); });
    const auto compute_maxima = [&](IndexRange voxels, double* values, double* /*bounds*/) {
      std::vector<float> maxima(sizes_.channels);
      std::vector<float> buffer(sizes_.channels);
      std::vector<std::int32_t> argmax(sizes_.channels);
      for (std::int64_t voxel = voxels.begin; voxel < voxels.end(); ++voxel) {
        compute_argmax(groups_.get_positions(voxel), maxima.data(), argmax.data(), buffer.data());
        if (preferred != nullptr)
          prefer_masked_points(preferred, groups_.get_points(voxel), maxima, argmax);
        values = std::ranges::copy(maxima, values).out;
        const std::int64_t width = sizes_.mask_row_bytes();
        for (std::int64_t channel = 0; channel < std::ssize(argmax); ++channel) {
          voxel::set_bit(mask + argmax[channel] * width, channel);
        }
      }
      return 0.0;
    };
    stream_features(compute_maxima, sink);
    stream_mask(mask, dropped, sink);
  }

 private:
  /// Writes the values of some voxels and, if requested, adds to their zeroed bounds. Returns
  /// `ReferenceBlock::uncancelled_magnitude`.
  using Rows = FunctionRef<double(IndexRange voxels, double* values, double* bounds)>;

  void stream_features(Rows fill, Sink sink) const {
    const auto emit_block = [&](IndexRange voxels, ReferenceBlock block) {
      const Scratch memory(2 * block.count * std::int64_t{sizeof(double)});
      auto* const values = memory.data<double>();
      double* const bounds = values + block.count;
      if (with_bounds_) std::fill_n(bounds, block.count, 0.0);
      block.uncancelled_magnitude = fill(voxels, values, bounds);
      block.values = values;
      block.bounds = with_bounds_ ? bounds : nullptr;
      sink(block);
    };
    const std::int64_t work_bytes = sizes_.points * (4 * sizes_.row_bytes() + kCacheLineBytes);
    for_each_reference_block(kVoxelFeats, sizes_.voxels, sizes_.channels, work_bytes, emit_block);
  }

  void stream_mask(const std::uint8_t* mask, Points dropped, Sink sink) const {
    const std::int64_t width = sizes_.mask_row_bytes();
    const auto emit_block = [&](IndexRange points, ReferenceBlock block) {
      std::vector<std::byte> defined(block.count, std::byte{0xFF});
      for (std::int64_t row = 0; row < points.count; ++row) {
        defined[(row + 1) * width - 1] >>= 8 * width - sizes_.channels;
      }
      for (auto point = std::ranges::lower_bound(dropped, points.begin);
           point != dropped.end() && *point < points.end(); ++point) {
        std::fill_n(&defined[(*point - points.begin) * width], width, std::byte{0});
      }
      block.bytes = reinterpret_cast<const std::byte*>(&mask[block.first]);
      block.defined_bits = defined.data();
      sink(block);
    };
    for_each_reference_block(kMask, sizes_.points, width, 4 * sizes_.points * width, emit_block);
  }

  /// The row of the point at a position, widened in `buffer` unless it is f32. Rows are at random
  /// addresses, so it also prefetches a later one.
  [[nodiscard]] const float* read_row(std::int64_t position, float* buffer) const {
    constexpr std::int64_t kPrefetchDistance = 16;
    const std::int64_t later =
        groups_.order[std::min(position + kPrefetchDistance, sizes_.points - 1)];
    for (std::int64_t byte = 0; byte < std::min(row_bytes_, 8 * kCacheLineBytes);
         byte += kCacheLineBytes) {
      __builtin_prefetch(feats_ + later * row_bytes_ + byte);
    }
    const std::byte* const row = feats_ + groups_.order[position] * row_bytes_;
    if (sizes_.dtype == DType::f32) return reinterpret_cast<const float*>(row);
    simd::widen(sizes_.dtype, row, buffer, sizes_.channels);
    return buffer;
  }

  void compute_argmax(IndexRange positions, float* maxima, std::int32_t* argmax,
                      float* buffer) const {
    const std::int64_t channels = sizes_.channels;
    std::copy_n(read_row(positions.begin, buffer), channels, maxima);
    std::fill_n(argmax, channels, groups_.order[positions.begin]);
    for (std::int64_t position = positions.begin + 1; position < positions.end(); ++position) {
      const float* const row = read_row(position, buffer);
      const std::int32_t point = groups_.order[position];
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        // Selecting by bits is what compilers vectorize.
        const std::int32_t replace_mask = replaces_maximum(row[channel], maxima[channel]) ? -1 : 0;
        const auto select = [replace_mask](auto later, auto maximum) {
          return (std::bit_cast<std::int32_t>(later) & replace_mask) |
                 (std::bit_cast<std::int32_t>(maximum) & ~replace_mask);
        };
        maxima[channel] = std::bit_cast<float>(select(row[channel], maxima[channel]));
        argmax[channel] = select(point, argmax[channel]);
      }
    }
  }

  /// Makes the first of the tied points that a mask names the argmax, where there is one.
  void prefer_masked_points(const std::uint8_t* mask, Points points, std::span<const float> maxima,
                            std::span<std::int32_t> argmax) const {
    const std::int64_t channels = sizes_.channels;
    for (std::size_t rank = points.size(); rank-- > 0;) {
      const std::int32_t point = points[rank];
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        if (voxel::has_bit(mask + point * sizes_.mask_row_bytes(), channel) &&
            !replaces_maximum(maxima[channel],
                              static_cast<float>(read_element(sizes_.dtype, feats_,
                                                              point * channels + channel)))) {
          argmax[channel] = point;
        }
      }
    }
  }

  /// `sums` and `bounds` start at zero; `magnitudes` and `buffer` are scratch memory for one row.
  /// Returns the voxel's uncancelled magnitude.
  double reduce_voxel(IndexRange positions, double* sums, double* bounds, double* magnitudes,
                      float* buffer) const {
    const std::int64_t channels = sizes_.channels;
    const auto count = static_cast<double>(positions.count);
    const double divisor = reduce_ == Reduce::mean ? static_cast<float>(positions.count) : 1.0;
    if (with_bounds_) std::fill_n(magnitudes, channels, 0.0);
    for (std::int64_t position = positions.begin; position < positions.end(); ++position) {
      const float* const row = read_row(position, buffer);
      for (std::int64_t channel = 0; channel < channels; ++channel) sums[channel] += row[channel];
      for (std::int64_t channel = 0; with_bounds_ && channel < channels; ++channel) {
        bounds[channel] += sums[channel] * sums[channel];
        magnitudes[channel] += std::abs(row[channel]);
      }
    }
    const double magnitude =
        with_bounds_ ? compute_bounds(positions, divisor, sums, magnitudes, bounds) : 0;
    for (std::int64_t channel = 0; divisor != 1 && channel < channels; ++channel) {
      sums[channel] /= divisor;
    }
    return magnitude / (divisor * std::sqrt(count) * static_cast<double>(channels));
  }

  /// On entry, `bounds` has the sums of the squared partial sums. Returns the sum of `magnitudes`.
  double compute_bounds(IndexRange positions, double divisor, const double* sums,
                        const double* magnitudes, double* bounds) const {
    const auto count = static_cast<double>(positions.count);
    const bool is_long = count > SumBound::kMaxShortTermCount;
    // The terms and the result are rounded once for 16-bit intermediates, and once for a mean,
    // which may also multiply by an approximate reciprocal.
    const double division = reduce_ == Reduce::mean ? rounding_.relative : 0;
    const double step =
        division + (rounding_.relative > Rounding().relative ? rounding_.relative : 0);
    const double reciprocal = 1 / divisor;
    const double total_factor = step + 3 * division;
    const double flush_error = 2 * count * rounding_.absolute;
    const double magnitude_sum = simd::sum(magnitudes, sizes_.channels);
    // Most voxels have few points and no overflow. Their bounds are linear, and this vectorizes.
    if (!is_long && magnitude_sum < rounding_.largest / 2) {
      const double factor =
          SumBound{.term_count = count, .magnitude_sum = 1}.get_error(allowance_) + step;
      for (std::int64_t channel = 0; channel < sizes_.channels; ++channel) {
        bounds[channel] =
            (factor * magnitudes[channel] + total_factor * std::abs(sums[channel])) * reciprocal +
            flush_error;
      }
      return magnitude_sum;
    }
    for (std::int64_t channel = 0; channel < sizes_.channels; ++channel) {
      SumBound sum{.term_count = count,
                   .total = sums[channel],
                   .magnitude_sum = magnitudes[channel],
                   .order_allowance = is_long ? 2 * std::sqrt(bounds[channel]) : 0};
      if (allowance_ == SumAllowance::measured) sum = measure_channel(sum, positions, channel);
      const double error =
          sum.get_error(allowance_) + step * sum.magnitude_sum + total_factor * std::abs(sum.total);
      bounds[channel] = std::isfinite(sum.total) ? error * reciprocal + flush_error : 0;
      const bool exceeds_step =
          std::isfinite(sum.magnitude_sum) && sum.magnitude_sum > rounding_.largest;
      if (count > 1 && (exceeds_step || sum.may_overflow(allowance_))) {
        bounds[channel] = std::numeric_limits<double>::infinity();
      }
    }
    return magnitude_sum;
  }

  [[nodiscard]] SumBound measure_channel(SumBound sum, IndexRange positions,
                                         std::int64_t channel) const {
    constexpr std::int64_t kChunkPoints = 4096;
    const auto read_terms = [&](IndexRange range, std::span<double> terms) {
      for (std::int64_t index = 0; index < range.count; ++index) {
        const std::int64_t point = groups_.order[positions.begin + range.begin + index];
        terms[index] = read_element(sizes_.dtype, feats_, point * sizes_.channels + channel);
      }
    };
    SumBound sorted_sum = sum;
    measure_sums(std::array{&sum}, kChunkPoints, read_terms);
    // The order of a voxel's points is unspecified, and may correlate with a feature, such as a
    // coordinate. Past one chunk, allowing for that order would hide lost points.
    if (positions.count <= kChunkPoints && std::isfinite(sum.magnitude_sum)) {
      measure_sums(std::array{&sorted_sum}, kChunkPoints,
                   [&](IndexRange range, std::span<double> terms) {
                     read_terms(range, terms);
                     std::ranges::sort(terms.first(range.count));
                   });
      sum.order_allowance = std::max(sum.order_allowance, sorted_sum.order_allowance);
    }
    return sum;
  }

  const std::byte* feats_;
  std::int64_t row_bytes_;
  voxel::Sizes sizes_;
  voxel::Groups groups_;
  Reduce reduce_;
  bool with_bounds_;
  Rounding rounding_;
  SumAllowance allowance_;
};

/// An output that is being checked, if it is there with the correct type and size.
template <class T>
const T* get_checked_values(const ReferenceOptions& options, std::size_t output,
                            const TensorSpec& spec) {
  if (options.got == nullptr) return nullptr;
  const Tensor& got = (*options.got)[output];
  const bool fits = got.present() && got.dtype() == spec.dtype && got.bytes() == spec.bytes();
  return fits ? got.values<T>().data() : nullptr;
}

/// A device's sort need not be stable. So the expected order follows `got` in every group, that of
/// the dropped points included, for which `got` lists exactly the group's points.
std::vector<std::int32_t> match_point_order(const std::int32_t* got, const voxel::Groups& stable) {
  std::vector<std::int32_t> order(got, got + stable.order.size());
  const std::int64_t work_bytes = 8 * std::ssize(order) * voxel::kIndexBytes;
  for_each_task(std::ssize(stable.offsets) + 1, work_bytes, [&](IndexRange groups) {
    for (std::int64_t voxel = groups.begin - 1; voxel < groups.end() - 1; ++voxel) {
      const Points expected = stable.get_points(voxel);
      const std::span listed = std::span(order).subspan(stable.get_start(voxel), expected.size());
      if (std::ranges::equal(listed, expected)) continue;
      std::ranges::sort(listed);
      const bool is_correct = std::ranges::equal(listed, expected);
      std::copy_n(is_correct ? got + stable.get_start(voxel) : expected.data(), expected.size(),
                  listed.begin());
    }
  });
  return order;
}

class ScatterReference final : public Reference {
 public:
  explicit ScatterReference(const Call& call) : call_(&call) {}

  void stream(const ReferenceOptions& options, Sink sink) const override {
    const voxel::Groups stable = get_stable_groups(options);
    const voxel::Sizes sizes{.points = std::ssize(stable.order),
                             .channels = call_->input(kFeats).shape()[1],
                             .voxels = std::ssize(stable.offsets),
                             .dtype = call_->input(kFeats).dtype()};
    voxel::Groups groups = stable;
    const auto* got_order = get_checked_values<std::int32_t>(options, kOrder, sizes.order());
    std::vector<std::int32_t> order;
    const auto differs = [&](std::int64_t at) { return got_order[at] != groups.order[at]; };
    if (got_order != nullptr && any_of(sizes.points, differs)) {
      groups.order = order = match_point_order(got_order, groups);
    }

    stream_cells(call_->input(kCoors), stable, sink);
    stream_indices(kOffsets, groups.offsets, sink);
    stream_indices(kOrder, groups.order, sink);
    const VoxelReducer reducer(*call_, sizes, groups, options);
    if (voxel::get_reduce(*call_) != Reduce::max) return reducer.stream_sums(sink);
    // With the kernel's order unknown, any one of the tied points may have come first.
    reducer.stream_maxima(got_order == nullptr
                              ? get_checked_values<std::uint8_t>(options, kMask, sizes.mask())
                              : nullptr,
                          stable.get_points(voxel::Groups::kDropped), sink);
  }

  [[nodiscard]] bool has_long_sums() const override {
    return voxel::get_reduce(*call_) != Reduce::max;
  }

 private:
  /// In the outputs' memory if possible, since a narrow cloud's groups are an eighth of its size.
  [[nodiscard]] voxel::Groups get_stable_groups(const ReferenceOptions& options) const {
    if (options.targets != nullptr) {
      return write_reference_groups(*call_, SortedPoints(*call_).grouping, *options.targets);
    }
    if (options.got != nullptr) {
      if (const auto correct = find_correct_groups(*options.got, *call_)) return *correct;
    }
    std::call_once(owned_groups_flag_,
                   [this] { owned_groups_ = std::make_unique<OwnedGroups>(*call_); });
    return owned_groups_->groups;
  }

  const Call* call_;
  mutable std::once_flag owned_groups_flag_;
  mutable std::unique_ptr<OwnedGroups> owned_groups_;
};

}  // namespace

std::unique_ptr<Reference> make_reference(const Call& call) {
  return std::make_unique<ScatterReference>(call);
}

}  // namespace npuref::ops::dynamic_scatter
