#include <npuref/shape.hpp>

#include <algorithm>
#include <vector>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace npuref {
namespace {

std::string bracketed(std::span<const std::int64_t> extents) {
  return "[" + listed(extents, [](std::int64_t extent) { return std::to_string(extent); }) + "]";
}

void require_rank(std::size_t rank) {
  if (rank > limits::kRank) {
    fail("a shape has {} axes, but at most {} are supported; merge some of them", rank,
         limits::kRank);
  }
}

}  // namespace

Shape::Shape(std::span<const std::int64_t> extents) : rank_(extents.size()) {
  require_rank(rank_);
  // Zeros are left out of this product, so that every part of a valid shape is valid too.
  std::int64_t nonzero_product = 1;
  for (std::size_t axis = 0; axis < rank_; ++axis) {
    const std::int64_t extent = extents[axis];
    if (extent < 0) {
      fail("shape {} has a negative extent; give the actual size of every axis",
           bracketed(extents));
    }
    if (__builtin_mul_overflow(nonzero_product, std::max<std::int64_t>(extent, 1),
                               &nonzero_product) ||
        nonzero_product > limits::kElements) {
      fail("shape {} has more than 2^59 elements, so its size overflows; use a smaller shape",
           bracketed(extents));
    }
    extents_[axis] = extent;
    elements_ *= extent;
  }
}

Shape Shape::appended(std::int64_t extent, std::size_t count) const {
  require_rank(rank_ + count);
  auto longer = extents_;
  std::fill_n(longer.data() + rank_, count, extent);
  return Shape(std::span(longer).first(rank_ + count));
}

std::string to_string(const Shape& shape) { return bracketed(shape.extents()); }

Shape parse_shape(std::string_view text) {
  if (trimmed(text) == "scalar") return {};
  if (trimmed(text).empty()) fail("the shape is blank; write it like 4,128,1024, or [] for rank 0");
  std::vector<std::int64_t> extents;
  for (const std::string_view item : split_list(text, ",xX")) {
    const auto extent = parse_number<std::int64_t>(item);
    if (!extent) {
      fail("'{}' is not a shape: '{}' is not a 64-bit whole number; write it like 4,128,1024", text,
           item);
    }
    extents.push_back(*extent);
  }
  return Shape(extents);
}

}  // namespace npuref
