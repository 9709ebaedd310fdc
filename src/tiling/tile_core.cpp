#include "tiling/tile_core.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "sim/machine/copies.hpp"

namespace npuref::sim {
namespace {

/// The rows of `region` in a buffer, padded to blocks. It is empty if `region` is.
[[gnu::always_inline]] inline Region get_ub_region(CoreState& core, Global tensor,
                                                   const Region& region) {
  if (region.row_count < 0 || region.row_bytes < 0 ||
      (region.row_count > 1 && region.pitch_bytes < 0)) {
    const std::string_view name = core.get_tensor(tensor).name;
    throw_violation(FindingKind::bad_copy, {name},
                    "moves {} rows of {} bytes of {}, {} bytes apart", region.row_count,
                    region.row_bytes, name, region.pitch_bytes);
  }
  if (region.empty()) core.count_idle_step();
  return {0, align_up_to_block(clamp_size(region.row_bytes)), region.row_count};
}

/// Checks that `buffer` holds all of `ub`, before any of the copies that a region is split into.
void require_capacity(CoreState& core, Buffer buffer, const Region& ub) {
  const std::int64_t bytes = capped_product(ub.row_count, ub.row_bytes);
  if (bytes > core.get_ub()[buffer].bytes) access_ub(core, AccessKind::read, buffer, {0, bytes});
}

/// Calls `execute(copy, ends_row)` with valid copies that move the first `row_bytes` of each row.
template <class Execute>
void for_each_copy(const Platform& platform, const Region& region, std::int64_t row_bytes,
                   std::int64_t ub_pitch_bytes, const Execute& execute) {
  const std::int64_t offset_bytes = clamp_size(region.offset_bytes);
  const std::int64_t pitch_bytes =
      region.row_count > 1 ? clamp_size(region.pitch_bytes) : row_bytes;
  const std::int64_t gap_bytes = pitch_bytes - row_bytes;
  const bool is_plain_gap = gap_bytes % kBlockBytes == 0 && gap_bytes <= kMaxPlainBytes;
  const bool is_plain = !platform.has_padded_copy() ||
                        (is_plain_gap && (row_bytes | offset_bytes) % kBlockBytes == 0);
  const bool is_strided = gap_bytes >= 0 && row_bytes <= kMaxPlainBytes &&
                          (is_plain ? is_plain_gap : gap_bytes <= kMaxPaddedGap);
  const std::int64_t max_burst_count = is_strided ? kMaxBurstCount : 1;
  for (std::int64_t row = 0; row < region.row_count; row += max_burst_count) {
    for (std::int64_t column = 0; column < row_bytes; column += kMaxPlainBytes) {
      execute(Copy{.kind = is_plain ? CopyKind::plain : CopyKind::padded,
                   .gm_offset_bytes = offset_bytes + row * pitch_bytes + column,
                   .ub_offset_bytes = row * ub_pitch_bytes + column,
                   .burst_bytes = std::min(kMaxPlainBytes, row_bytes - column),
                   .bursts = std::min(max_burst_count, region.row_count - row),
                   .gm_gap_bytes = is_strided ? gap_bytes : 0,
                   .ub_gap_bytes = is_strided ? ub_pitch_bytes - align_up_to_block(row_bytes) : 0},
              column + kMaxPlainBytes >= row_bytes);
    }
  }
}

[[gnu::always_inline]] inline bool is_one_burst(const CoreState& core, const Region& region) {
  return region.row_count == 1 && region.row_bytes > 0 && region.row_bytes <= kMaxPlainBytes &&
         core.get_machine().platform.has_padded_copy();
}

[[gnu::always_inline]] inline Copy make_burst(const Region& region) {
  return {.kind = CopyKind::padded,
          .gm_offset_bytes = region.offset_bytes,
          .burst_bytes = region.row_bytes};
}

/// The tile loop's kernel reads all of `region`.
[[gnu::noinline]] InTile read_tile(CoreState& core, Buffer buffer, const Region& region) {
  const Region ub{0, align_up_to_block(region.row_bytes), region.row_count};
  return {access_ub(core, AccessKind::read, buffer, ub, ub.row_bytes - region.row_bytes),
          ub.pitch_bytes};
}

[[gnu::noinline]] InTile load_bursts(CoreState& core, Buffer buffer, Global tensor,
                                     const Region& region) {
  const Region ub = get_ub_region(core, tensor, region);
  if (ub.empty()) return {core.get_ub().data()};
  require_capacity(core, buffer, ub);
  const Platform& platform = core.get_machine().platform;
  const std::int64_t row_bytes = platform.has_padded_copy() ? region.row_bytes : ub.row_bytes;
  for_each_copy(platform, region, row_bytes, ub.pitch_bytes, [&](const Copy& copy, bool ends_row) {
    execute_copy_in(core, buffer, tensor, copy, ends_row ? row_bytes - region.row_bytes : 0);
  });
  return read_tile(core, buffer, region);
}

[[gnu::noinline]] void store_bursts(CoreState& core, AccessKind kind, Buffer buffer, Global tensor,
                                    const Region& region) {
  const Region ub = get_ub_region(core, tensor, region);
  if (ub.empty()) return;
  require_capacity(core, buffer, ub);
  const Platform& platform = core.get_machine().platform;
  const std::int64_t tail_bytes = platform.has_padded_copy() ? 0 : region.row_bytes % kBlockBytes;
  const std::int64_t body_bytes = region.row_bytes - tail_bytes;
  for_each_copy(platform, region, body_bytes, ub.pitch_bytes, [&](const Copy& copy, bool) {
    execute_copy_out(core, kind, tensor, buffer, copy);
  });
  // Without a padded copy, a tail is one more block that ends at the row's last byte. The rest of
  // that block changes nothing, so only the tail is written, and the rest counts as padding.
  for (std::int64_t row = 0; tail_bytes != 0 && row < region.row_count; ++row) {
    const std::int64_t offset_bytes =
        clamp_size(region.offset_bytes) + row * clamp_size(region.pitch_bytes);
    execute_copy_out(core, kind, tensor, buffer,
                     Transfer{{offset_bytes + body_bytes, tail_bytes},
                              {row * ub.pitch_bytes + body_bytes, kBlockBytes}});
  }
}

}  // namespace

TileCore::TileCore(const Core& core)
    : Core(core), machine_(&state_->get_machine()), mode_(machine_->mode) {}

Buffer TileCore::allocate(const UbBuffer& buffer) {
  Buffer first;
  for (std::int64_t index = 0; buffer.bytes != 0 && index < buffer.count; ++index) {
    const Buffer allocated = state_->get_ub().allocate(buffer.name, buffer.bytes);
    if (index == 0) first = allocated;
  }
  return first;
}

InTile TileCore::load_into_ub(Buffer buffer, Global tensor, const Region& region) {
  CoreState& core = *state_;
  if (!is_one_burst(core, region)) return load_bursts(core, buffer, tensor, region);
  const InTile tile{core.get_ub()[buffer].data, align_up_to_block(region.row_bytes)};
  return execute_copy_in(core, buffer, tensor, make_burst(region))
             ? tile
             : read_tile(core, buffer, region);
}

InTile TileCore::view(Buffer buffer, Global tensor, const Region& region) {
  const GlobalTensor& source = state_->get_tensor(tensor);
  const std::int64_t offset_bytes = clamp_size(region.offset_bytes);
  if (mode_ != ExecutionMode::simulate || !is_one_burst(*state_, region) ||
      source.role != TensorRole::input ||
      !source.contains({offset_bytes, offset_bytes + region.row_bytes})) {
    return load(buffer, tensor, region);
  }
  execute_copy_in(*state_, buffer, tensor, make_burst(region), 0, AccessKind::discard);
  return {source.data + offset_bytes, align_up_to_block(region.row_bytes)};
}

OutTile TileCore::stage_in_ub(Buffer buffer, Global tensor, const Region& region) {
  const Region ub = get_ub_region(*state_, tensor, region);
  if (ub.empty()) return {state_->get_ub().data()};
  return {
      access_ub(*state_, AccessKind::write, buffer, {0, capped_product(ub.row_count, ub.row_bytes)},
                ub.row_bytes - clamp_size(region.row_bytes)),
      ub.pitch_bytes};
}

void TileCore::store_from_ub(Buffer buffer, Global tensor, const Region& region) {
  if (!is_one_burst(*state_, region)) {
    return store_bursts(*state_, AccessKind::write, buffer, tensor, region);
  }
  execute_copy_out(*state_, AccessKind::write, tensor, buffer, make_burst(region));
}

void TileCore::add(Buffer buffer, Global tensor, const Region& region) {
  store_bursts(*state_, AccessKind::add, buffer, tensor, region);
}

const std::byte* TileCore::read_in_place(Global tensor, std::int64_t offset_bytes,
                                         std::int64_t bytes) {
  return access_gm(*state_, tensor, offset_bytes, bytes);
}

void TileCore::allow_overwrite(Global output) { state_->flush_writes(output); }

void run_phase(Launch& launch, std::int64_t core_count, FunctionRef<void(TileCore&)> tile_loop) {
  launch.phase([&](Core& core) {
    TileCore tile_core(core);
    if (core.index() < core_count) tile_loop(tile_core);
  });
}

void run_phase(Launch& launch, FunctionRef<void(TileCore&)> tile_loop, std::int64_t work_bytes) {
  launch.phase(
      [&](Core& core) {
        TileCore tile_core(core);
        tile_loop(tile_core);
      },
      work_bytes);
}

}  // namespace npuref::sim
