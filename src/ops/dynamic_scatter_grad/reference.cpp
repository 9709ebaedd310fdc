#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstring>

#include "core/tasks.hpp"
#include "operator/reference_blocks.hpp"
#include "operator/rounding.hpp"
#include "ops/dynamic_scatter_grad/inputs.hpp"
#include "simd/convert.hpp"
#include "simd/elementwise.hpp"

namespace npuref::ops::dynamic_scatter_grad {
namespace {

constexpr std::int64_t kReferencePrefetchDistance = 32;

/// Sum and max only copy, so they are exact. Mean divides.
class GradReference final : public Reference {
 public:
  explicit GradReference(const Call& call)
      : sizes_(get_sizes(call)),
        groups_(get_groups(call)),
        reduce_(voxel::get_reduce(call)),
        gradient_(call.input(kGradVoxelFeats).data()),
        mask_(reinterpret_cast<const std::uint8_t*>(call.input(kMask).data())),
        windows_(Partition::by_size(sizes_.points, get_max_mapped_points(sizes_))) {
    // `require_valid` takes another pass, so a single window calls it only to name a known error.
    const auto is_reversed = [this](std::int64_t voxel) {
      return groups_.get_start(voxel) < 0 || groups_.get_positions(voxel).count < 0;
    };
    if (windows_.chunk_count != 1 || std::max(sizes_.points, sizes_.voxels) > limits::kPoints ||
        any_of(sizes_.voxels, is_reversed)) {
      voxel::require_valid(groups_);
      return;
    }
    auto* const voxels =
        cached_voxels_.emplace(sizes_.points * voxel::kIndexBytes).data<std::int32_t>();
    find_voxels(windows_[0], voxels);
    if (any_of(sizes_.points,
               [=](std::int64_t point) { return voxels[point] == kUnlistedPoint; })) {
      voxel::require_valid(groups_);
    }
  }

  void stream(const ReferenceOptions& options,
              FunctionRef<void(const ReferenceBlock&)> sink) const override {
    for (std::int64_t index = 0; index < windows_.chunk_count; ++index) {
      const IndexRange window = windows_[index];
      const Scratch memory(cached_voxels_ ? 0 : window.count * voxel::kIndexBytes);
      auto* const voxels = (cached_voxels_ ? *cached_voxels_ : memory).data<std::int32_t>();
      if (!cached_voxels_) find_voxels(window, voxels);
      const auto compute = [&](IndexRange rows, ReferenceBlock block) {
        block.first += window.begin * sizes_.channels;
        stream_block(window.begin + rows.begin, std::span(voxels + rows.begin, rows.count), block,
                     options, sink);
      };
      for_each_reference_block(kGradFeats, window.count, sizes_.channels,
                               window.count * (sizes_.row_bytes() + kCacheLineBytes), compute);
    }
  }

 private:
  using Voxels = std::span<const std::int32_t>;
  static constexpr std::int32_t kUnlistedPoint = -2;

  /// Writes the voxel of each point in `window`: the one whose part of the order lists the point.
  void find_voxels(IndexRange window, std::int32_t* voxels) const {
    for_each_task(window.count, window.count, [=](IndexRange part) {
      std::fill_n(voxels + part.begin, part.count, kUnlistedPoint);
    });
    for_each_task(sizes_.voxels + 1, sizes_.points, [=, groups = groups_](IndexRange task) {
      const auto get_index = [&](std::int64_t position) -> std::int64_t {
        return static_cast<std::uint32_t>(groups.order[position] - window.begin);
      };
      for (std::int64_t voxel = task.begin - 1; voxel < task.end() - 1; ++voxel) {
        const IndexRange positions = groups.get_positions(voxel);
        for (std::int64_t position = positions.begin; position < positions.end(); ++position) {
          const std::int64_t later = get_index(
              std::min(position + kReferencePrefetchDistance, std::ssize(groups.order) - 1));
          __builtin_prefetch(voxels + std::min(later, window.count), /*rw=*/1);
          if (get_index(position) >= window.count) continue;
          // Atomic, since an invalid order may repeat a point.
          std::atomic_ref(voxels[get_index(position)])
              .store(static_cast<std::int32_t>(voxel), std::memory_order_relaxed);
        }
      }
    });
  }

  void stream_block(std::int64_t first_point, Voxels voxels, ReferenceBlock block,
                    const ReferenceOptions& options,
                    FunctionRef<void(const ReferenceBlock&)> sink) const {
    const Scratch memory(2 * block.count * std::int64_t{sizeof(double)});
    if (reduce_ == Reduce::mean) {
      auto* const values = memory.data<double>();
      divide_rows(voxels, values);
      block.values = values;
      if (options.with_bounds) block.bounds = compute_bounds(block, options, values + block.count);
      return sink(block);
    }
    std::byte* const rows = options.targets == nullptr ? memory.data()
                                                       : (*options.targets)[kGradFeats].data() +
                                                             first_point * sizes_.row_bytes();
    if (sizes_.voxels == 0) {
      std::fill_n(rows, std::ssize(voxels) * sizes_.row_bytes(), std::byte{0});
    } else if (sizes_.dtype == DType::f32) {
      simd::vectorize(
          [&] { copy_rows(first_point, voxels, reinterpret_cast<std::uint32_t*>(rows)); });
    } else {
      simd::vectorize(
          [&] { copy_rows(first_point, voxels, reinterpret_cast<std::uint16_t*>(rows)); });
    }
    block.bytes = rows;
    sink(block);
  }

  /// Copies the channels that a point receives: none if it is dropped, its mask's for max, else
  /// all.
  template <class Bits>
  void copy_rows(std::int64_t first_point, Voxels voxels, Bits* target) const {
    static constexpr std::array<Bits, 8> kBits = {1, 2, 4, 8, 16, 32, 64, 128};
    const std::int64_t channels = sizes_.channels;
    const std::int64_t mask_row_bytes = sizes_.mask_row_bytes();
    const std::uint8_t* mask =
        reduce_ == Reduce::max ? mask_ + first_point * mask_row_bytes : nullptr;
    const auto get_row = [=, rows = reinterpret_cast<const Bits*>(gradient_)](std::int64_t index) {
      return rows + std::max(voxels[index], 0) * channels;
    };
    for (std::int64_t index = 0; index < std::ssize(voxels); ++index, target += channels) {
      const Bits* const row = get_row(index);
      const Bits* const later_row =
          get_row(std::min(index + kReferencePrefetchDistance, std::ssize(voxels) - 1));
      const unsigned kept = voxels[index] == voxel::Groups::kDropped ? 0 : 0xFF;
      std::int64_t first = 0;
      const auto copy = [&]<std::int64_t kCount> {
#if !defined(__clang__)
#pragma GCC novector
#endif
        for (; first + kCount <= channels; first += kCount) {
          __builtin_prefetch(later_row + first);
          const auto selected = static_cast<Bits>(
              mask == nullptr
                  ? kept
                  : kept & (mask[index * mask_row_bytes + (first >> 3)] >> (first & 7)));
          std::array<Bits, kCount> values;
          std::memcpy(values.data(), row + first, sizeof(values));
#pragma GCC unroll 1
          for (std::int64_t bit = 0; bit < kCount; ++bit) {
            values[bit] &= static_cast<Bits>((selected & kBits[bit]) != 0 ? -1 : 0);
          }
          std::memcpy(target + first, values.data(), sizeof(values));
        }
      };
      // Each constant count becomes one vector.
      copy.template operator()<8>();
      copy.template operator()<4>();
      copy.template operator()<1>();
    }
  }

  void divide_rows(Voxels voxels, double* values) const {
    const std::int64_t channels = sizes_.channels;
    for (const std::int64_t voxel : voxels) {
      const std::span row(std::exchange(values, values + channels), channels);
      if (voxel == voxel::Groups::kDropped) {
        std::ranges::fill(row, 0.0);
        continue;
      }
      if (sizes_.dtype == DType::f32) {
        std::copy_n(reinterpret_cast<const float*>(gradient_) + voxel * channels, channels,
                    row.begin());
      } else {
        simd::widen(sizes_.dtype, gradient_ + voxel * sizes_.row_bytes(), row.data(), channels);
      }
      const double point_count = static_cast<float>(groups_.get_positions(voxel).count);
      for (double& value : row) value /= point_count;
    }
  }

  /// A device's divider need not round correctly, and a kernel may multiply by a reciprocal.
  static const double* compute_bounds(const ReferenceBlock& block, const ReferenceOptions& options,
                                      double* bounds) {
    const auto rounding = Rounding::of(options.intermediates);
    std::transform(block.values, block.values + block.count, bounds, [rounding](double value) {
      const bool is_exact = value == 0 || !std::isfinite(value);
      return is_exact ? 0 : 2 * rounding.relative * std::abs(value) + rounding.absolute;
    });
    return bounds;
  }

  voxel::Sizes sizes_;
  voxel::Groups groups_;
  Reduce reduce_;
  const std::byte* gradient_;
  const std::uint8_t* mask_;
  Partition windows_;  ///< Of points, each small enough to map to voxels at once.
  std::optional<Scratch> cached_voxels_;
};

}  // namespace

std::unique_ptr<Reference> make_reference(const Call& call) {
  return std::make_unique<GradReference>(call);
}

}  // namespace npuref::ops::dynamic_scatter_grad
