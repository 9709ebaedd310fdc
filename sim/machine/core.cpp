#include <npuref/sim/core.hpp>

#include "sim/machine/copies.hpp"

namespace npuref::sim {
namespace {

[[gnu::always_inline]] inline std::byte* access_elements(CoreState& core, AccessKind kind,
                                                         Buffer handle, std::int64_t count,
                                                         std::int64_t first,
                                                         std::int64_t element_bytes) {
  UbAllocation& buffer = core.get_ub()[handle];
  if (count < 0) {
    throw_violation(FindingKind::out_of_bounds, {buffer.name}, "uses {} elements of {}", count,
                    buffer.name);
  }
  const Region region{clamp_size(first) * element_bytes, clamp_size(count) * element_bytes};
  std::byte* const data = access_ub(core, kind, handle, region);
  const std::int64_t end = region.get_extent().end;
  if (core.get_mode() == ExecutionMode::dry_run && end > buffer.zeroed_bytes) {
    std::memset(buffer.data + buffer.zeroed_bytes, 0, end - buffer.zeroed_bytes);
    buffer.zeroed_bytes = static_cast<std::int32_t>(end);
  }
  return data;
}

[[gnu::noinline]] void copy_to_gm(CoreState& core, AccessKind kind, Global to, Buffer from,
                                  const Copy& copy) {
  execute_copy_out(core, kind, to, from, copy);
}

/// A store that bypasses UB: a scalar store if `kIsCached`, and otherwise a SIMT thread's.
template <bool kIsCached>
void store_to_gm(CoreState& core, AccessKind kind, Global to, std::int64_t offset_bytes,
                 std::span<const std::byte> bytes) {
  const GlobalTensor& tensor = core.get_tensor(to);
  const Platform& platform = core.get_machine().platform;
  if (!kIsCached && platform.family != SocFamily::ascend950) {
    throw_violation(
        FindingKind::bad_copy, {tensor.name},
        "stores to {} from a SIMT thread, but {} has none; use a copy or a scalar store",
        tensor.name, platform.name);
  }
  if (bytes.empty()) return core.count_idle_step();
  constexpr std::int64_t kLineBytes = 64;
  const Region region{clamp_size(offset_bytes), std::ssize(bytes)};
  const ByteRange range = region.get_extent();
  const ByteRange lines{range.begin & -kLineBytes,
                        std::min((range.end + kLineBytes - 1) & -kLineBytes, tensor.bytes)};
  const MemoryAccess store{kind, MemorySpace::gm, to.id, region};
  const auto write_bytes = [&] { core.write_gm(kind, to, range, bytes.data()); };
  if constexpr (kIsCached) {
    core.execute_instruction(
        {Pipe::scalar}, write_bytes, store,
        MemoryAccess{AccessKind::write_back, MemorySpace::gm, to.id, {lines.begin, lines.size()}});
  } else {
    core.execute_instruction({Pipe::scalar}, write_bytes, store);
  }
}

}  // namespace

std::int64_t Core::index() const { return state_->get_site().core_index; }
std::int64_t Core::block_dim() const { return state_->get_machine().block_dim; }
const Platform& Core::platform() const { return state_->get_machine().platform; }

bool Core::is_dry_run() const { return state_->get_mode() == ExecutionMode::dry_run; }

Buffer Core::allocate(std::string_view name, std::int64_t bytes) {
  state_->consume_budget(kBlockBytes);
  UnifiedBuffer& ub = state_->get_ub();
  const Buffer buffer = ub.allocate(name, bytes);
  // A pointer that leaves its operand must not see what another core left in this memory.
  if (state_->get_mode() == ExecutionMode::simulate) {
    ub.materialize_poison(ub[buffer], {0, ub[buffer].bytes});
  }
  return buffer;
}

std::array<Buffer, 2> Core::allocate_double(std::string_view name, std::int64_t bytes) {
  return {allocate(name, bytes), allocate(name, bytes)};
}

void Core::release_buffers() { state_->get_ub().release_buffers(); }

void Core::select_by_mask() {
  constexpr std::int64_t kScratchBytes = 8192;
  if (platform().family == SocFamily::ascend950) return;
  state_->get_ub().require_free("the scratch of a select", kScratchBytes);
}

void Core::next_tile() { state_->start_tile(); }

void Core::copy_in(Buffer to, Global from, const Copy& copy) {
  execute_copy_in(*state_, to, from, copy);
}

void Core::copy_out(Global to, Buffer from, const Copy& copy) {
  copy_to_gm(*state_, AccessKind::write, to, from, copy);
}

void Core::add_out(Global to, Buffer from, const Copy& copy) {
  copy_to_gm(*state_, AccessKind::add, to, from, copy);
}

void Core::max_out(Global to, Buffer from, const Copy& copy) {
  copy_to_gm(*state_, AccessKind::max, to, from, copy);
}

const std::byte* Core::read_bytes(Buffer buffer, std::int64_t count, std::int64_t first,
                                  std::int64_t element_bytes) {
  return access_elements(*state_, AccessKind::read, buffer, count, first, element_bytes);
}

std::byte* Core::write_bytes(Buffer buffer, std::int64_t count, std::int64_t first,
                             std::int64_t element_bytes) {
  return access_elements(*state_, AccessKind::partial_write, buffer, count, first, element_bytes);
}

const std::byte* Core::read_global(Global from, std::int64_t offset_bytes, std::int64_t bytes) {
  const std::byte* const data = access_gm(*state_, from, offset_bytes, bytes);
  return data != nullptr ? data : state_->get_zero_pages().map_zeros(bytes);
}

void Core::write_global(Global to, std::int64_t offset_bytes, std::span<const std::byte> bytes) {
  store_to_gm<false>(*state_, AccessKind::write, to, offset_bytes, bytes);
}

void Core::add_global(Global to, std::int64_t offset_bytes, std::span<const std::byte> element) {
  store_to_gm<false>(*state_, AccessKind::add, to, offset_bytes, element);
}

void Core::write_scalar(Global to, std::int64_t offset_bytes, std::span<const std::byte> bytes) {
  store_to_gm<true>(*state_, AccessKind::write, to, offset_bytes, bytes);
}

void Core::barrier() { state_->arrive_at_barrier(); }

}  // namespace npuref::sim
