#include "testing/runner/shrink.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <set>
#include <utility>
#include <vector>

namespace npuref::testing {
namespace {

using Extents = std::vector<std::int64_t>;

/// Below this every value is tried, since tails and blocks make small sizes irregular.
constexpr std::int64_t kExhaustiveSizeLimit = 8;

Extents get_extents(const Problem& problem) {
  return {problem.shape.extents().begin(), problem.shape.extents().end()};
}

Problem replace_extents(Problem problem, const Extents& extents) {
  problem.shape = Shape(extents);
  return problem;
}

class Shrinker {
 public:
  Shrinker(Case failing, std::int64_t budget, FunctionRef<Probe(const Case&)> probe)
      : best_(std::move(failing)), budget_(budget), probe_(probe) {}

  Case find_smallest() {
    // One reduction can allow another that failed before, so repeat until none succeeds.
    for (std::int64_t before = -1; before != reduction_count_;) {
      before = reduction_count_;
      reduce_counts();
      reduce_axes();
      merge_axes();
    }
    return best_;
  }

 private:
  bool try_problem(const Problem& problem) {
    if (budget_ <= 0 || !tried_.emplace(get_extents(problem), problem.attributes).second) {
      return false;
    }
    Case smaller = best_;
    smaller.problem = problem;
    const Probe result = probe_(smaller);
    budget_ -= result.cost;
    if (!result.fails) return false;
    best_ = std::move(smaller);
    ++reduction_count_;
    return true;
  }

  /// Lowers one size. Tiling bugs depend on a size's remainder by a power of two or on a threshold,
  /// so it tries the low bits alone, cheapest first, then subtracts falling powers of two.
  void reduce_size(std::int64_t size, FunctionRef<Problem(std::int64_t)> with_size) {
    const auto lower_to = [&](std::int64_t smaller) {
      if (smaller < 1 || smaller >= size || !try_problem(with_size(smaller))) return false;
      size = smaller;
      return true;
    };
    for (std::int64_t power = 1; power <= size / 2; power *= 2) {
      if (lower_to(power + (size % power))) break;
    }
    for (auto step = std::bit_floor(static_cast<std::uint64_t>(size)); step > 0; step /= 2) {
      lower_to(size - static_cast<std::int64_t>(step));
    }
    for (std::int64_t small = 1; small < kExhaustiveSizeLimit; ++small) lower_to(small);
  }

  void reduce_counts() {
    const OperatorInfo& op = best_.get_operator();
    const Attributes attributes = best_.problem.attributes;
    for (const auto& attribute : attributes) {
      const AttributeInfo& info = op.attributes[op.attribute_index(attribute.first)];
      if (!info.describes_problem) continue;
      const AttributeValue value = coerce(info, attribute.second);
      if (const auto* extents = std::get_if<Extents>(&value)) {
        best_.problem.attributes[attribute.first] = *extents;
        for (std::size_t axis = 0; axis < extents->size(); ++axis) {
          reduce_size((*extents)[axis], [&](std::int64_t extent) {
            Problem problem = best_.problem;
            std::get<Extents>(problem.attributes[attribute.first])[axis] = extent;
            return problem;
          });
        }
      }
      if (!std::holds_alternative<std::int64_t>(value)) continue;
      reduce_size(std::get<std::int64_t>(value), [&](std::int64_t count) {
        Problem problem = best_.problem;
        problem.attributes[attribute.first] = count;
        return problem;
      });
    }
  }

  void reduce_axes() {
    for (std::size_t axis = 0; axis < best_.problem.shape.rank(); ++axis) {
      reduce_size(best_.problem.shape[axis], [&](std::int64_t extent) {
        Extents extents = get_extents(best_.problem);
        extents[axis] = extent;
        return replace_extents(best_.problem, extents);
      });
    }
  }

  /// Joins neighbouring axes, which drops those of extent 1 and lets a product be reduced as one
  /// size.
  void merge_axes() {
    for (std::size_t axis = 0; axis + 1 < best_.problem.shape.rank();) {
      Extents extents = get_extents(best_.problem);
      extents[axis + 1] *= extents[axis];
      extents.erase(extents.begin() + static_cast<std::ptrdiff_t>(axis));
      if (!try_problem(replace_extents(best_.problem, extents))) ++axis;
    }
  }

  Case best_;
  std::int64_t budget_;
  FunctionRef<Probe(const Case&)> probe_;
  std::set<std::pair<Extents, Attributes>> tried_;
  std::int64_t reduction_count_ = 0;
};

}  // namespace

Case shrink(const Case& failing, std::int64_t budget, FunctionRef<Probe(const Case&)> probe) {
  return Shrinker(failing, budget, probe).find_smallest();
}

}  // namespace npuref::testing
