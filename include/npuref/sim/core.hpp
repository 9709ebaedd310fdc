#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <npuref/dtype.hpp>
#include <npuref/platform.hpp>

namespace npuref::sim {

/// A tensor in global memory (GM), as `Launch` registered it.
struct Global {
  std::int32_t id = -1;
};

/// A buffer in one core's Unified Buffer (UB).
struct Buffer {
  std::int32_t id = -1;
};

enum class CopyKind : std::uint8_t {
  plain,    ///< `DataCopy`: whole blocks only, so the length is rounded down.
  padded,   ///< `DataCopyPad`: exact in GM, whole blocks in UB. Absent on 310P.
  compact,  ///< As `padded`, but the bursts are packed in UB. Only on 950.
};

/// One transfer between GM and UB. Gaps run from the end of a burst to the start of the next.
struct Copy {
  CopyKind kind = CopyKind::plain;
  std::int64_t gm_offset_bytes = 0;
  std::int64_t ub_offset_bytes = 0;
  std::int64_t burst_bytes = 0;
  std::int64_t bursts = 1;
  std::int64_t gm_gap_bytes = 0;
  std::int64_t ub_gap_bytes = 0;
  /// An inward padded copy can put up to a block on each side of a burst. That, and the rest of the
  /// last block, takes the element `pad_bits`, or stays poisoned without one.
  std::int64_t left_pad_bytes = 0;
  std::int64_t right_pad_bytes = 0;
  std::optional<std::uint64_t> pad_bits = {};
};

class CoreState;

/// One vector core, as a kernel sees it.
///
/// Every call is checked. One that cannot be executed records a finding and stops the core
/// by an exception that `Launch` catches, so kernels must let unknown exceptions pass.
class Core {
 public:
  explicit Core(CoreState& state) : state_(&state) {}

  [[nodiscard]] std::int64_t index() const;
  [[nodiscard]] std::int64_t block_dim() const;
  [[nodiscard]] const Platform& platform() const;
  /// In a dry run a kernel may skip its arithmetic. `read` and `write` then return scratch UB.
  [[nodiscard]] bool is_dry_run() const;

  /// Takes whole blocks of UB, poisoned until written and held until the phase ends.
  Buffer allocate(std::string_view name, std::int64_t bytes);
  std::array<Buffer, 2> allocate_double(std::string_view name, std::int64_t bytes);
  /// Frees every buffer.
  void release_buffers();
  /// Announces a select by a per-element mask, which needs 8 KiB of UB left free except on 950.
  void select_by_mask();

  /// Starts a tile. Tiles are counted, and findings name the current one.
  void next_tile();

  void copy_in(Buffer to, Global from, const Copy& copy);
  void copy_out(Global to, Buffer from, const Copy& copy);
  /// Adds atomically, in the tensor's dtype. Floats accumulate per core and fold in core order.
  void add_out(Global to, Buffer from, const Copy& copy);
  /// Keeps the greater element atomically. Absent on 310P.
  void max_out(Global to, Buffer from, const Copy& copy);

  /// The operand of a vector instruction. Offsets and counts are in elements.
  template <class T>
  [[nodiscard]] std::span<const T> read(Buffer buffer, std::int64_t count, std::int64_t first = 0);
  /// The result of a vector instruction: these elements count as written from now on.
  template <class T>
  [[nodiscard]] std::span<T> write(Buffer buffer, std::int64_t count, std::int64_t first = 0);

  /// Reads GM without passing through UB, as scalar and SIMT code does. A dry run returns an
  /// input's data if it has any, and otherwise zeros.
  [[nodiscard]] const std::byte* read_global(Global from, std::int64_t offset_bytes,
                                             std::int64_t bytes);
  /// A SIMT thread's store: exact to the byte. SIMT exists only on 950.
  void write_global(Global to, std::int64_t offset_bytes, std::span<const std::byte> bytes);
  /// A SIMT thread's atomic add of one element of the tensor's dtype.
  void add_global(Global to, std::int64_t offset_bytes, std::span<const std::byte> element);
  /// A scalar store (`SetValue`). It reaches GM as whole 64-byte lines, which cores must not share.
  void write_scalar(Global to, std::int64_t offset_bytes, std::span<const std::byte> bytes);

  /// Arrives at the cross-core barrier that ends this phase, so it is the core's last step in it.
  /// If one core calls it, all must; if none does, all are taken to attend.
  void barrier();

 protected:
  CoreState* state_;

 private:
  const std::byte* read_bytes(Buffer buffer, std::int64_t count, std::int64_t first,
                              std::int64_t element_bytes);
  std::byte* write_bytes(Buffer buffer, std::int64_t count, std::int64_t first,
                         std::int64_t element_bytes);
};

template <class T>
std::span<const T> Core::read(Buffer buffer, std::int64_t count, std::int64_t first) {
  return {reinterpret_cast<const T*>(read_bytes(buffer, count, first, sizeof(T))),
          static_cast<std::size_t>(count)};
}

template <class T>
std::span<T> Core::write(Buffer buffer, std::int64_t count, std::int64_t first) {
  return {reinterpret_cast<T*>(write_bytes(buffer, count, first, sizeof(T))),
          static_cast<std::size_t>(count)};
}

}  // namespace npuref::sim
