#include "ops/histogram/tile_loop.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "core/fail.hpp"
#include "ops/histogram/count.hpp"
#include "tiling/simulation.hpp"

namespace npuref::ops::histogram {
namespace {

using Core = sim::TileCore;

struct Tensors {
  sim::Global x;
  sim::Global min;
  sim::Global max;
  sim::Global y;
  sim::Global workspace = {};
};

/// Each window is another pass, so a valid plan may take any number. Validation bounds the work.
sim::LaunchOptions make_launch_options(std::int64_t spare_ub_bytes) {
  return {.spare_ub_bytes = spare_ub_bytes, .most_passes = kTwoTo32};
}

sim::Region get_counter_region(IndexRange bins, std::int64_t offset_bytes = 0) {
  return {offset_bytes + 4 * bins.begin, 4 * bins.count};
}

IndexRange align_to_blocks(IndexRange bins) {
  return {bins.begin, align_up(bins.count, kCountersPerBlock)};
}

std::uint32_t* zero_counters(Core& core, sim::Buffer buffer, std::int64_t count) {
  const std::span<std::uint32_t> counters = core.write<std::uint32_t>(buffer, count);
  if (!core.is_dry_run()) std::ranges::fill(counters, 0);
  return counters.data();
}

/// One core of Ascend 910B or 310P, for one phase.
class MembaseCore {
 public:
  MembaseCore(const MembasePlan& plan, const Binning& binning, const Tensors& tensors, Core& core)
      : plan_(plan), binning_(binning), tensors_(tensors), core_(core) {
    std::ranges::transform(plan.buffers(plan.get_core_elements(core.index())), buffers_.begin(),
                           [&](const UbBuffer& buffer) { return core.allocate(buffer); });
  }

  void count_core_elements() {
    const std::int64_t element_bytes = size_bytes(plan_.dtype);
    if (plan_.through_workspace) clear_core_flags();
    core_.load(buffers_[kMin], tensors_.min, {0, element_bytes});
    core_.load(buffers_[kMax], tensors_.max, {0, element_bytes});
    plan_.windows().chunk_count == 1 ? count_resident() : count_by_windows();
  }

  void sum_rows() {
    const Partition windows = plan_.windows();
    for (std::int64_t index = 0; index < windows.chunk_count; ++index) {
      std::uint32_t* counters = reset_counters(windows[index]);
      for (std::int64_t row = 0; row < plan_.block_dim; ++row) {
        add_row(row, windows[index], counters);
      }
      core_.store(buffers_[kCounters], tensors_.y, get_counter_region(windows[index]));
    }
  }

 private:
  enum : std::uint8_t { kX, kMin, kMax, kCounters, kEarlier, kFlags, kBufferCount };

  /// Calls `body(tile, elements)` for each tile of this core's elements.
  void for_each_tile(FunctionRef<void(std::int64_t, Elements)> body) {
    const std::int64_t element_bytes = size_bytes(plan_.dtype);
    const Partition tiles = plan_.get_core_elements(core_.index()).tiles();
    for (std::int64_t tile = 0; tile < tiles.chunk_count; ++tile) {
      core_.next_tile();
      const std::int64_t first = plan_.get_core_offset(core_.index()) + tiles[tile].begin;
      const sim::Region region{first * element_bytes, tiles[tile].count * element_bytes};
      body(tile, {core_.view(buffers_[kX], tensors_.x, region).data, tiles[tile].count});
    }
  }

  void count_resident() {
    const IndexRange bins = plan_.windows()[0];
    std::uint32_t* const counters = reset_counters(bins);
    std::optional<WindowCount> count;
    if (!core_.is_dry_run())
      count.emplace(binning_, bins, counters, plan_.get_core_elements(core_.index()).elements);
    for_each_tile([&](std::int64_t /*tile*/, Elements x) {
      if (count) count->add(x);
    });
    if (count) count->finish();
    // A row of the workspace gets one block more when the bins end on a block.
    flush({0, plan_.bins + (plan_.through_workspace ? 1 : 0)}, counters, false);
  }

  void count_by_windows() {
    const Partition windows = plan_.windows();
    for_each_tile([&](std::int64_t tile, Elements x) {
      for (std::int64_t window = 0; window < windows.chunk_count; ++window) {
        std::uint32_t* const counters = reset_counters(windows[window]);
        if (!core_.is_dry_run()) count_window(binning_, x, windows[window], counters);
        flush(windows[window], counters, tile > 0);
      }
    });
  }

  /// The vendor's cores each clear all flags, and may so erase one that another has just set.
  void clear_core_flags() {
    zero_counters(core_, buffers_[kFlags], kCountersPerBlock);
    core_.store(buffers_[kFlags], tensors_.workspace, {core_.index() * kBlockBytes, kBlockBytes});
  }

  std::uint32_t* reset_counters(IndexRange window) {
    return zero_counters(core_, buffers_[kCounters], window.count + kCountersPerBlock);
  }

  sim::Region get_row_region(std::int64_t row, IndexRange window) const {
    return get_counter_region(align_to_blocks(window), plan_.row_offset_bytes(row));
  }

  void add_row(std::int64_t row, IndexRange window, std::uint32_t* counters) {
    const sim::InTile counts =
        core_.load(buffers_[kEarlier], tensors_.workspace, get_row_region(row, window));
    if (core_.is_dry_run()) return;
    get_kernels(plan_.dtype)
        .add_counts(counters, reinterpret_cast<const std::uint32_t*>(counts.data),
                    align_to_blocks(window).count);
  }

  void flush(IndexRange window, std::uint32_t* counters, bool flushed_before) {
    if (!plan_.through_workspace) {
      return core_.add(buffers_[kCounters], tensors_.y, get_counter_region(window));
    }
    if (flushed_before) add_row(core_.index(), window, counters);
    core_.store(buffers_[kCounters], tensors_.workspace, get_row_region(core_.index(), window));
  }

  const MembasePlan& plan_;
  const Binning& binning_;
  const Tensors& tensors_;
  Core& core_;
  std::array<sim::Buffer, kBufferCount> buffers_;
};

/// Calls `body` with a core's slice of y, in chunks of at most `max_bin_count`.
void for_each_chunk_of_slice(const SimtPlan& plan, const Core& core, std::int64_t max_bin_count,
                             FunctionRef<void(IndexRange)> body) {
  const IndexRange slice = plan.clearing[core.index()];
  const Partition chunks = Partition::by_size(slice.count, max_bin_count);
  for (std::int64_t chunk = 0; chunk < chunks.chunk_count; ++chunk) {
    body({slice.begin + chunks[chunk].begin, chunks[chunk].count});
  }
}

void clear_slice(const SimtPlan& plan, const Tensors& tensors, Core& core) {
  const sim::Buffer buffer = core.allocate(plan.counters());
  if (plan.strategy == Strategy::resident || plan.converts_counts) {
    return for_each_chunk_of_slice(plan, core, plan.counters().bytes / 4, [&](IndexRange bins) {
      zero_counters(core, buffer, bins.count);
      core.store(buffer, tensors.y, get_counter_region(bins));
    });
  }
  static constexpr std::array<std::uint32_t, 1024> kZeros{};
  for_each_chunk_of_slice(plan, core, kZeros.size(), [&](IndexRange bins) {
    core.write_global(tensors.y, 4 * bins.begin,
                      std::as_bytes(std::span(kZeros).first(bins.count)));
  });
}

void count_core_elements(const SimtPlan& plan, const Binning& binning, const Tensors& tensors,
                         Core& core) {
  const sim::Buffer buffer = core.allocate(plan.counters());
  const bool has_elements = core.index() < plan.counting.chunk_count;
  // The windowed kernel's cores without elements still add their zeros.
  if (!has_elements && (plan.strategy != Strategy::windowed || plan.converts_counts)) return;
  const std::int64_t element_bytes = size_bytes(binning.dtype);
  const auto read = [&](sim::Global tensor, IndexRange part) -> Elements {
    core.next_tile();
    return {core.read_in_place(tensor, part.begin * element_bytes, part.count * element_bytes),
            part.count};
  };
  for (const sim::Global bound : {tensors.min, tensors.max}) {
    core.read_in_place(bound, 0, element_bytes);
  }
  const IndexRange elements = plan.counting[core.index()];
  if (plan.strategy == Strategy::direct) {
    static constexpr std::int32_t kOne = 1;
    const Elements x = read(tensors.x, elements);
    for (std::int64_t first = 0; first < binning.bins; first += kMaxWindowBins) {
      const IndexRange window{first, std::min(kMaxWindowBins, binning.bins - first)};
      for_each_batch(binning, x, window, [&](const std::uint32_t* slots, std::int64_t count) {
        for (const std::uint32_t slot : std::span(slots, count)) {
          if (slot == window.count) continue;
          core.add_global(tensors.y, 4 * (first + slot), std::as_bytes(std::span(&kOne, 1)));
        }
      });
    }
    return;
  }
  const Partition windows = plan.windows();
  for (std::int64_t index = 0; index < windows.chunk_count; ++index) {
    std::uint32_t* counters = zero_counters(core, buffer, windows[index].count);
    if (has_elements) {
      const Elements x = read(tensors.x, elements);
      if (!core.is_dry_run()) count_window(binning, x, windows[index], counters);
    }
    core.add(buffer, tensors.y, get_counter_region(windows[index]));
  }
}

void convert_slice(const SimtPlan& plan, const Tensors& tensors, Core& core) {
  const sim::Buffer buffer = core.allocate(plan.counters());
  for_each_chunk_of_slice(plan, core, plan.counters().bytes / 4, [&](IndexRange bins) {
    core.load(buffer, tensors.y, get_counter_region(bins));
    std::byte* const counts = core.write<std::byte>(buffer, 4 * bins.count).data();
    if (!core.is_dry_run()) convert_counts_to_f32(counts, bins.count);
    core.store(buffer, tensors.y, get_counter_region(bins));
  });
}

/// A launch's inputs and output. The device takes the bounds as tensors, however they were given.
class Operands {
 public:
  Operands(const Binning& binning, const TensorView& x, const MutableTensorView& y)
      : x_(x), min_(binning.dtype, {1}), max_(binning.dtype, {1}), y_(y) {
    write_value(binning.range.min, binning.dtype, min_.data());
    write_value(binning.range.max, binning.dtype, max_.data());
  }

  Tensors register_tensors(sim::Launch& launch, sim::Initially y_state) const {
    return {.x = launch.input("x", x_),
            .min = launch.input("min", min_),
            .max = launch.input("max", max_),
            .y = launch.output("y", {y_.data(), DType::i32, y_.shape()}, y_state)};
  }

 private:
  TensorView x_;
  Tensor min_;
  Tensor max_;
  MutableTensorView y_;
};

bool launch_membase(const MembasePlan& plan, const Binning& binning, const Operands& operands,
                    Simulation& simulation) {
  sim::Launch* const launch =
      simulation.start_launch(plan.block_dim, make_launch_options(plan.spare_ub_bytes()));
  if (!launch) return false;
  Tensors tensors = operands.register_tensors(
      *launch, plan.through_workspace ? sim::Initially::unwritten : sim::Initially::zeroed);
  // No larger than the problem needs, whatever invalid tiling data claims.
  MembasePlan sized = plan;
  sized.bins = std::min(plan.bins, binning.bins);
  const TensorSpec spec{DType::i32, {sized.user_workspace_bytes() / 4}};
  Tensor workspace;
  if (plan.through_workspace) {
    tensors.workspace = launch->is_dry_run()
                            ? launch->workspace("workspace", spec)
                            : launch->workspace("workspace", workspace = Tensor(spec));
  }
  run_phase(*launch, plan.block_dim,
            [&](Core& core) { MembaseCore(plan, binning, tensors, core).count_core_elements(); });
  if (plan.through_workspace) {
    run_phase(*launch, 1,
              [&](Core& core) { MembaseCore(plan, binning, tensors, core).sum_rows(); });
  }
  return true;
}

}  // namespace

bool launch_tile_loops(const DevicePlan& plan, const Binning& binning, const TensorView& x,
                       const MutableTensorView& y, Simulation& simulation,
                       const Platform& platform) {
  const Operands operands(binning, x, y);
  if (const auto* membase = std::get_if<MembasePlan>(&plan)) {
    return launch_membase(*membase, binning, operands, simulation);
  }
  const auto& simt = std::get<SimtPlan>(plan);
  if (simulation.is_dry_run() && simt.strategy == Strategy::direct && simulation.is_executable()) {
    fail(
        "under tiling key {} each element is added to its bin in GM, so the addresses depend on "
        "the data and a dry run cannot check them; simulate it with data",
        simulation.tiling().tiling_key);
  }
  const std::int64_t usable_bytes =
      align_to_block(std::max<std::int64_t>(platform.ub_bytes - sim::kSimtCacheBytes, 0));
  sim::Launch* const launch = simulation.start_launch(
      simt.block_dim, make_launch_options(usable_bytes - platform.ub_bytes));
  if (!launch) return false;
  const Tensors tensors = operands.register_tensors(*launch, sim::Initially::unwritten);
  run_phase(*launch, simt.clearing.chunk_count,
            [&](Core& core) { clear_slice(simt, tensors, core); });
  run_phase(*launch, simt.block_dim,
            [&](Core& core) { count_core_elements(simt, binning, tensors, core); });
  if (simt.converts_counts) {
    run_phase(*launch, simt.clearing.chunk_count,
              [&](Core& core) { convert_slice(simt, tensors, core); });
  } else if (y.dtype() == DType::f32 && !launch->is_dry_run()) {
    convert_counts_to_f32(y.data(), y.elements());
  }
  return true;
}

}  // namespace npuref::ops::histogram
