#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "sim/machine/copy_rules.hpp"
#include "sim/machine/core_state.hpp"
#include "simd/memory_ops.hpp"

// The copy instructions. They are inline, so that a caller's constant arguments simplify them.
namespace npuref::sim {

/// Fills one block with copies of `element`.
inline void fill_block(std::byte* block, std::uint64_t element, std::int64_t element_bytes) {
  if (element_bytes < 8) element &= (std::uint64_t{1} << (8 * element_bytes)) - 1;
  for (std::int64_t width = element_bytes; width < 8; width *= 2) element |= element << (8 * width);
  for (std::int64_t offset = 0; offset < kBlockBytes; offset += 8) {
    std::memcpy(block + offset, &element, 8);
  }
}

/// Fills one block with copies of the element at `source`.
[[gnu::always_inline]] inline void fill_block_from(std::byte* block, const std::byte* source,
                                                   std::int64_t element_bytes) {
  const auto fill = [&]<class Element>(Element element) {
    std::memcpy(&element, source, sizeof(Element));
    fill_block(block, element, sizeof(Element));
  };
  if (element_bytes == 4) return fill(std::uint32_t{});
  if (element_bytes == 2) return fill(std::uint16_t{});
  if (element_bytes == 1) return fill(std::uint8_t{});
  fill(std::uint64_t{});
}

/// Copies from `kBytes` to twice as many bytes, as two chunks that may overlap.
template <std::size_t kBytes>
void copy_both_ends(std::byte* target, const std::byte* source, std::int64_t bytes) {
  std::array<std::byte, kBytes> head;
  std::array<std::byte, kBytes> tail;
  std::memcpy(head.data(), source, kBytes);
  std::memcpy(tail.data(), source + bytes - kBytes, kBytes);
  std::memcpy(target, head.data(), kBytes);
  std::memcpy(target + bytes - kBytes, tail.data(), kBytes);
}

/// As `memmove`, but without a call for a short row.
[[gnu::always_inline]] inline void copy_row(std::byte* target, const std::byte* source,
                                            std::int64_t bytes) {
  if (bytes >= 4 && bytes < 8) return copy_both_ends<4>(target, source, bytes);
  if (bytes >= 8 && bytes <= 16) return copy_both_ends<8>(target, source, bytes);
  std::memmove(target, source, bytes);
}

inline void CoreState::write_gm(AccessKind kind, Global target, ByteRange range,
                                const std::byte* source) {
  if (kind != AccessKind::write) return update_gm(kind, target, range, source);
  if (!sums_.empty()) fold_sums(target, range);  // This core's earlier additions come first.
  std::byte* const data = tensors_[target.id].data + range.begin;
  if (machine_->is_streamed(range)) {
    simd::copy_bytes(data, source, range.size(), true);
  } else {
    copy_row(data, source, range.size());
  }
}

/// Makes one burst of bursts that are contiguous in both memories.
[[gnu::always_inline]] inline void merge_bursts(Transfer& transfer) {
  auto& [gm, ub] = transfer;
  if (gm.row_count > 1 && gm.pitch_bytes == gm.row_bytes && ub.pitch_bytes == gm.row_bytes) {
    ub = {ub.offset_bytes, gm.size()};
    gm = {gm.offset_bytes, gm.size()};
  }
}

/// Copies the part of each burst that lies within `source`, and fills the padding.
[[gnu::always_inline]] inline void move_bursts_in(std::byte* buffer, const GlobalTensor& source,
                                                  const Transfer& transfer, const Copy& copy) {
  const auto& [gm, ub] = transfer;
  const std::int64_t element_bytes = source.element_bytes;
  const bool has_sides = copy.left_pad_bytes + copy.right_pad_bytes != 0;
  for (std::int64_t row_index = 0; row_index < gm.row_count; ++row_index) {
    const std::int64_t gm_offset = gm.get_row(row_index).begin;
    const std::int64_t bytes = std::min(gm.row_bytes, source.bytes - gm_offset);
    const auto [begin, end] = ub.get_row(row_index);
    if (has_sides && copy.pad_bits) {
      // The right side and the rest of its block take less than two blocks.
      for (const std::int64_t offset :
           {begin, std::max(begin, end - 2 * kBlockBytes), end - kBlockBytes}) {
        fill_block(buffer + offset, *copy.pad_bits, element_bytes);
      }
    } else if (!has_sides && ub.row_bytes != gm.row_bytes && bytes >= element_bytes) {
      fill_block_from(buffer + end - kBlockBytes, source.data + gm_offset, element_bytes);
    }
    copy_row(buffer + begin + copy.left_pad_bytes, source.data + gm_offset, bytes);
  }
}

/// Executes `copy`, and returns true if the buffer has certainly received no undefined byte.
///
/// The last `excess_bytes` of each burst are read only to fill its block. With `ub_kind` set to
/// `discard`, the copy is checked and counted but leaves the buffer undefined.
[[gnu::always_inline]] inline bool execute_copy_in(CoreState& core, Buffer to, Global from,
                                                   const Copy& copy, std::int64_t excess_bytes = 0,
                                                   AccessKind ub_kind = AccessKind::write) {
  const GlobalTensor& source = core.get_tensor(from);
  Transfer transfer = resolve_copy(copy, true, source, core.get_machine().platform);
  if (transfer.gm.empty()) {
    core.count_idle_step();
    return true;
  }
  if (excess_bytes == 0) merge_bursts(transfer);
  std::byte* const buffer = core.get_ub()[to].data;
  const BurstPlacement placement{
      .left_pad_bytes = copy.left_pad_bytes,
      .poisons_padding = copy.left_pad_bytes + copy.right_pad_bytes != 0 && !copy.pad_bits,
      .may_round_up = copy.kind == CopyKind::plain};
  return core.execute_instruction(
      {Pipe::mte2, placement},
      [&] [[gnu::always_inline]] {
        if (ub_kind == AccessKind::write) move_bursts_in(buffer, source, transfer, copy);
      },
      {AccessKind::read, MemorySpace::gm, from.id, transfer.gm, excess_bytes},
      MemoryAccess{ub_kind, MemorySpace::ub, to.id, transfer.ub});
}

/// `kind` is `write`, `add` or `max`.
[[gnu::always_inline]] inline void execute_copy_out(CoreState& core, AccessKind kind, Global to,
                                                    Buffer from, Transfer transfer) {
  const auto& [gm, ub] = transfer;
  if (gm.empty()) return core.count_idle_step();
  const UbAllocation& source = core.get_ub()[from];
  // A finding counts an occurrence for each burst, so bursts that may cause one stay separate.
  if (kind == AccessKind::write && ub.get_extent().end <= source.defined_bytes)
    merge_bursts(transfer);
  const std::byte* const buffer = source.data;
  const auto move_bursts_out = [&] [[gnu::always_inline]] {
    for (std::int64_t row_index = 0; row_index < gm.row_count; ++row_index) {
      core.write_gm(kind, to, gm.get_row(row_index), buffer + ub.get_row(row_index).begin);
    }
  };
  core.execute_instruction(
      {Pipe::mte3}, move_bursts_out, {kind, MemorySpace::gm, to.id, gm},
      MemoryAccess{AccessKind::read, MemorySpace::ub, from.id, ub, ub.row_bytes - gm.row_bytes});
}

[[gnu::always_inline]] inline void execute_copy_out(CoreState& core, AccessKind kind, Global to,
                                                    Buffer from, const Copy& copy) {
  execute_copy_out(core, kind, to, from,
                   resolve_copy(copy, false, core.get_tensor(to), core.get_machine().platform));
}

/// A scalar or SIMT read of `bytes`. Returns its first byte, or null if the tensor has no data.
inline const std::byte* access_gm(CoreState& core, Global from, std::int64_t offset_bytes,
                                  std::int64_t bytes) {
  const GlobalTensor& source = core.get_tensor(from);
  if (bytes == 0) {
    core.count_idle_step();
    return source.data;
  }
  core.execute_instruction(
      {Pipe::scalar}, [] {},
      {AccessKind::read, MemorySpace::gm, from.id, {clamp_size(offset_bytes), clamp_size(bytes)}});
  return source.data == nullptr ? nullptr : source.data + offset_bytes;
}

/// The access of a vector instruction whose arithmetic the caller does. Returns its first byte.
[[gnu::always_inline]] inline std::byte* access_ub(CoreState& core, AccessKind kind, Buffer buffer,
                                                   const Region& region,
                                                   std::int64_t padding_bytes = 0) {
  core.execute_instruction({Pipe::vector}, [] {},
                           {kind, MemorySpace::ub, buffer.id, region, padding_bytes});
  return core.get_ub()[buffer].data + region.offset_bytes;
}

}  // namespace npuref::sim
