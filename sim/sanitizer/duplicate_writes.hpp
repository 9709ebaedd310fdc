#pragma once

#include <cstdint>
#include <optional>

#include "sim/sanitizer/access_log.hpp"
#include "sim/sanitizer/rectangle_set.hpp"

namespace npuref::sim {

struct DuplicateWrite {
  ByteRange bytes;
  std::int64_t tile_index;  ///< Of the second write.
};

/// Finds the first bytes of an output that one core overwrites without having read them back.
///
/// Writes are only logged until a read or `flush` needs them, and are then checked in sequences.
class DuplicateWriteDetector {
 public:
  /// Without `has_padded_copy`, a tail can only be written as a block that overlaps the previous
  /// write, which is then no duplicate.
  DuplicateWriteDetector(std::int64_t tensor_bytes, bool has_padded_copy)
      : tensor_bytes_(tensor_bytes), has_padded_copy_(has_padded_copy), unread_(tensor_bytes) {}

  void log_write(Region region, std::int64_t tile_index);
  void log_read(const Region& region);
  /// Checks the logged writes, and then treats all of them as read.
  void flush();

  /// The bytes written since the last read or `flush`, counting repeats.
  [[nodiscard]] std::int64_t count_pending_bytes() const { return pending_.count_bytes(); }
  /// Valid after `flush`.
  [[nodiscard]] const std::optional<DuplicateWrite>& get_duplicate() const { return duplicate_; }

 private:
  void check_pending_writes();

  std::int64_t tensor_bytes_;
  bool has_padded_copy_;
  bool is_ascending_ = true;  ///< Whether each write began at or after `written_end_`.
  std::int64_t written_end_ = 0;
  ByteRange previous_row_;  ///< The first row of the previous write.
  AccessLog pending_;
  RectangleSet unread_;
  std::optional<DuplicateWrite> duplicate_;
};

}  // namespace npuref::sim
