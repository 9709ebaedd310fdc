#include "sim/machine/unified_buffer.hpp"

#include <cstring>
#include <utility>

#include "sim/machine/machine.hpp"
#include "sim/sanitizer/findings.hpp"

namespace npuref::sim {

std::byte* UnifiedBuffer::data() {
  if (!storage_) {
    constexpr std::size_t kTypicalBufferCount = 14;
    storage_.emplace(std::max(capacity_bytes_, kBlockBytes));
    buffers_.reserve(kTypicalBufferCount);
  }
  return storage_->data();
}

void UnifiedBuffer::require_free(std::string_view purpose, std::int64_t bytes) {
  const ByteRange range{used_bytes_, used_bytes_ + bytes};
  peak_bytes_ = std::max(peak_bytes_, range.end);
  if (range.end > capacity_bytes_) {
    throw_violation(FindingKind::ub_overflow, {purpose, range},
                    "needs bytes [{}, {}) of UB for {}, but may use only {}; use smaller tiles",
                    range.begin, range.end, purpose, capacity_bytes_);
  }
}

Buffer UnifiedBuffer::allocate(std::string_view name, std::int64_t bytes) {
  constexpr std::size_t kMaxBufferCount = 64;
  if (bytes < 0) {
    throw_violation(FindingKind::ub_overflow, {name}, "requests {} bytes for {}", bytes, name);
  }
  if (buffer_count_ == kMaxBufferCount) {
    throw_violation(FindingKind::ub_overflow, {name},
                    "allocates {}, but a kernel may hold only {} buffers", name, kMaxBufferCount);
  }
  const std::int64_t aligned_bytes = align_up_to_block(clamp_size(bytes));
  require_free(name, aligned_bytes);
  std::byte* const start = data() + used_bytes_;
  buffers_.emplace_back(start, used_bytes_, aligned_bytes, has_shadow_ ? 0 : aligned_bytes, 0, true,
                        std::string(name));
  used_bytes_ += aligned_bytes;
  return {first_id_ + static_cast<std::int32_t>(buffer_count_++)};
}

void UnifiedBuffer::release_buffers() {
  first_id_ += static_cast<std::int32_t>(std::exchange(buffer_count_, 0));
  buffers_.clear();
  defined_.clear();
  used_bytes_ = 0;
}

void UnifiedBuffer::release_storage() {
  if (!storage_) return;
  release_buffers();
  buffers_.shrink_to_fit();
  defined_ = {};
  storage_.reset();
}

void UnifiedBuffer::throw_invalid_buffer(Buffer buffer) const {
  throw_violation(FindingKind::out_of_bounds, {}, "uses a buffer that {}",
                  buffer.id >= 0 && buffer.id < first_id_
                      ? "was freed, by release_buffers or by the end of its phase"
                      : "it never allocated");
}

void UnifiedBuffer::assign_shadow(UbAllocation& buffer, ByteRange range, bool is_defined) {
  const std::int64_t base = buffer.address;
  defined_.assign({base, base + buffer.defined_bytes}, true);
  defined_.assign({base + range.begin, base + range.end}, is_defined);
  buffer.defined_bytes = defined_.find({base, base + buffer.bytes}, false) - base;
  const ByteRange rest{base + buffer.defined_bytes, base + buffer.bytes};
  buffer.is_prefix_only = defined_.find(rest, true) == rest.end;
}

ByteRange UnifiedBuffer::fill_runs(const UbAllocation& buffer, ByteRange range, bool is_defined) {
  const std::int64_t base = buffer.address;
  defined_.assign({base, base + buffer.defined_bytes}, true);
  ByteRange first_run;
  defined_.for_each_run({base + range.begin, base + range.end}, is_defined, [&](ByteRange run) {
    if (first_run.empty()) first_run = {run.begin - base, run.end - base};
    std::memset(storage_->data() + run.begin, kPoison, run.size());
  });
  return first_run;
}

void UnifiedBuffer::poison(UbAllocation& buffer, ByteRange range) {
  if (!fill_runs(buffer, range, true).empty()) assign_shadow(buffer, range, false);
}

ByteRange UnifiedBuffer::materialize_poison(const UbAllocation& buffer, ByteRange range) {
  return range.end <= buffer.defined_bytes ? ByteRange{} : fill_runs(buffer, range, false);
}

}  // namespace npuref::sim
