#pragma once

#include <cstdint>

#include <npuref/sim/launch.hpp>
#include <npuref/tiling/plan_types.hpp>

#include "core/function_ref.hpp"
#include "core/memory.hpp"
#include "sim/machine/machine.hpp"
#include "tiling/tile.hpp"

namespace npuref::sim {

/// A core as the built-in tile loops use it. It moves a `Region` by the copies that the SoC has,
/// split to respect their limits. In a buffer, the region's rows start on blocks, from offset 0.
///
/// An instruction that cannot be executed stops the core, so a returned tile is safe to access. In
/// a dry run it holds no values.
///
/// In `ExecutionMode::direct`, `load` and `stage` ignore the buffer and return the tensor's own
/// memory, unchecked: only the planner's tiling runs in that mode. They then change no state, so
/// that threads may share the core.
class TileCore : public Core {
 public:
  explicit TileCore(const Core& core);

  [[nodiscard]] bool is_direct() const { return mode_ == ExecutionMode::direct; }
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): inline forms with the same effect
  [[nodiscard]] bool is_dry_run() const { return mode_ == ExecutionMode::dry_run; }
  void next_tile() {
    if (!is_direct()) Core::next_tile();
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)
  /// Allocates `buffer.count` buffers and returns the first. An empty one takes no UB. Their bytes
  /// are undefined, but not filled with poison: a tile loop accesses only checked operands.
  Buffer allocate(const UbBuffer& buffer);

  InTile load(Buffer buffer, Global tensor, const Region& region) {
    return is_direct() ? InTile{get_address(tensor, region), region.pitch_bytes}
                       : load_into_ub(buffer, tensor, region);
  }
  /// As `load`, with the same checks and counts, for a tile that only the kernel reads. An input
  /// cannot change, so the result may point into it; the buffer is then undefined.
  InTile view(Buffer buffer, Global tensor, const Region& region);
  /// The tile that the kernel fills completely before a `store` or `add` with the same arguments.
  OutTile stage(Buffer buffer, Global tensor, const Region& region) {
    return is_direct() ? OutTile{get_address(tensor, region), region.pitch_bytes}
                       : stage_in_ub(buffer, tensor, region);
  }
  void store(Buffer buffer, Global tensor, const Region& region) {
    if (!is_direct()) store_from_ub(buffer, tensor, region);
  }
  /// As `store`, with atomic addition in the tensor's dtype.
  void add(Buffer buffer, Global tensor, const Region& region);

  /// As `read_global`, but null in a dry run without data.
  const std::byte* read_in_place(Global tensor, std::int64_t offset_bytes, std::int64_t bytes);
  /// Declares that overwriting what this core has written to `output` so far is intended.
  void allow_overwrite(Global output);
  /// Tells the host that `range`, which lies within `tensor`, will soon be copied.
  [[gnu::always_inline]] void prefetch(Global tensor, ByteRange range) const {
    constexpr std::int64_t kMaxBytes = 512;  // The hardware prefetcher follows a longer range.
    const GlobalTensor& target = machine_->tensors[tensor.id];
    if (target.role != TensorRole::input && machine_->is_streamed(range)) return;
    const std::int64_t end = std::min(range.end, range.begin + kMaxBytes);
    for (std::int64_t offset = range.begin; offset < end; offset += kCacheLineBytes) {
      __builtin_prefetch(target.data + offset);
    }
    __builtin_prefetch(target.data + end - 1);
  }

 private:
  [[nodiscard]] std::byte* get_address(Global tensor, const Region& region) const {
    return machine_->tensors[tensor.id].data + region.offset_bytes;
  }
  InTile load_into_ub(Buffer buffer, Global tensor, const Region& region);
  OutTile stage_in_ub(Buffer buffer, Global tensor, const Region& region);
  void store_from_ub(Buffer buffer, Global tensor, const Region& region);

  const Machine* machine_;
  ExecutionMode mode_;
};

/// Runs `tile_loop` on the cores whose index is below `core_count`, as one phase of `launch`.
void run_phase(Launch& launch, std::int64_t core_count, FunctionRef<void(TileCore&)> tile_loop);
/// Runs `tile_loop` on all cores, with the estimate of work that `Launch::phase` takes.
void run_phase(Launch& launch, FunctionRef<void(TileCore&)> tile_loop, std::int64_t work_bytes);

}  // namespace npuref::sim
