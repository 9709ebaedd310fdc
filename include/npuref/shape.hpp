#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include <npuref/limits.hpp>

namespace npuref {

/// The extents of a dense, row-major tensor. It never allocates. The default is rank 0.
class Shape {
 public:
  Shape() = default;
  /// @throws Error for a negative extent, too high a rank, or a size that overflows.
  explicit Shape(std::span<const std::int64_t> extents);
  Shape(std::initializer_list<std::int64_t> extents)
      : Shape(std::span(extents.begin(), extents.size())) {}

  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] std::int64_t elements() const { return elements_; }
  [[nodiscard]] std::int64_t operator[](std::size_t axis) const { return extents_[axis]; }
  [[nodiscard]] std::span<const std::int64_t> extents() const { return {extents_.data(), rank_}; }

  /// The first or last `count` extents; `count` is at most the rank.
  [[nodiscard]] Shape first(std::size_t count) const { return Shape(extents().first(count)); }
  [[nodiscard]] Shape last(std::size_t count) const { return Shape(extents().last(count)); }
  /// This shape with `count` more axes of the given extent at its end.
  [[nodiscard]] Shape appended(std::int64_t extent, std::size_t count = 1) const;

  friend bool operator==(const Shape&, const Shape&) = default;

 private:
  std::size_t rank_ = 0;
  std::int64_t elements_ = 1;
  std::array<std::int64_t, limits::kRank> extents_{};
};

/// For example "[4, 63]".
[[nodiscard]] std::string to_string(const Shape& shape);

/// Reads `4,63`, `4x63`, `(4, 63)`, `[462,]` and `{4, 63}`; `[]` and `scalar` are rank 0.
/// @throws Error for any other text.
[[nodiscard]] Shape parse_shape(std::string_view text);

}  // namespace npuref
