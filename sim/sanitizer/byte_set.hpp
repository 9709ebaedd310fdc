#pragma once

#include <cstdint>
#include <variant>

#include "sim/sanitizer/access_log.hpp"
#include "sim/sanitizer/bitmap_set.hpp"
#include "sim/sanitizer/rectangle_set.hpp"

namespace npuref::sim {

/// What a `ByteSet` needs to know of its tensor.
struct ByteSetLayout {
  std::int64_t size_bytes = 0;
  /// Use rectangles, as a dry run must. Otherwise a bitmap bounds the memory, however scattered the
  /// bytes are.
  bool is_symbolic = false;
};

/// A set of a tensor's bytes.
class ByteSet {
 public:
  explicit ByteSet(ByteSetLayout layout = {});

  void insert(const Region& region);
  void insert(const AccessLog& log);
  void insert(const ByteSet& other);

  [[nodiscard]] std::int64_t count() const {
    return std::visit([](const auto& set) { return set.count(); }, set_);
  }
  [[nodiscard]] bool full() const { return count() == size_bytes_; }
  /// The number of maximal ranges of the tensor that are not in the set.
  [[nodiscard]] std::int64_t count_gaps() const;
  /// The first run, within one row of `region`, of bytes that are in the set, or are not.
  [[nodiscard]] ByteRange find_first_run(const Region& region, bool present) const;

 private:
  std::int64_t size_bytes_;
  std::variant<BitmapSet, RectangleSet> set_;
};

}  // namespace npuref::sim
