#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "core/fail.hpp"
#include "simd/random.hpp"
#include "testing/cases/sources.hpp"

namespace npuref::cases {
namespace {

constexpr std::int64_t kDefaultRandomElements = std::int64_t{1} << 16;

/// The random choices of one case.
class CaseRandomGenerator {
 public:
  explicit CaseRandomGenerator(std::uint64_t seed)
      : stream_{.seed = seed, .tensor = 1, .purpose = RandomStream::Purpose::mix} {}

  std::uint64_t draw_index(std::uint64_t count) { return below(count, stream_.bits(counter_++)); }

  /// 2^k or 2^k - 1, from 1 to `max_size`.
  std::int64_t draw_size(std::int64_t max_size) {
    constexpr std::int64_t kMaxExtent = std::int64_t{1} << 20;
    const auto limit =
        static_cast<std::uint64_t>(std::clamp<std::int64_t>(max_size, 1, kMaxExtent));
    const std::int64_t power = std::int64_t{1} << draw_index(std::bit_width(limit));
    return power > 1 && draw_index(2) == 1 ? power - 1 : power;
  }

  Shape draw_shape(std::int64_t max_elements) {
    constexpr std::uint64_t kMaxRank = 8;
    // The last extent is drawn first. Otherwise it would mostly be 1, which tests little.
    const std::int64_t last = draw_size(max_elements);
    max_elements /= last;
    std::vector<std::int64_t> extents(draw_index(kMaxRank));
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      extents[axis] = draw_size(max_elements);
      max_elements /= extents[axis];
      // The first draw tends to be the largest, so each goes to a random axis.
      std::swap(extents[axis], extents[draw_index(axis + 1)]);
    }
    return Shape(extents).appended(last);
  }

 private:
  RandomStream stream_;
  std::uint64_t counter_ = 0;
};

/// Whether each term of the primary shape is a distinct dimension without a constraint.
bool has_free_extents(const ProblemSpace& space) {
  const auto is_free = [](const Axis& axis) {
    const Dimension& dimension = *axis.dimension;
    return !axis.extent_indices.empty() && !dimension.attribute_index && dimension.min <= 1 &&
           dimension.multiple_of == 1 && dimension.max == Dimension{}.max;
  };
  return std::ranges::count_if(space.get_axes(), is_free) ==
         std::ssize(space.get_operator().get_primary().shape.terms);
}

bool has_matching_rank(const ShapePattern& pattern, const Shape& shape) {
  return shape.rank() == pattern.terms.size() ||
         std::ranges::contains(pattern.terms, ShapeTerm::Kind::variadic, &ShapeTerm::kind);
}

Problem draw_problem(const ProblemSpace& space, CaseRandomGenerator& random) {
  constexpr int kMaxAttempts = 1000;
  const Operator& op = space.get_operator();
  const std::int64_t max_elements =
      space.get_options().max_elements.value_or(kDefaultRandomElements);
  const bool draws_shape = has_free_extents(space);
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    Problem problem = space.get_variants()[random.draw_index(space.get_variants().size())];
    if (draws_shape) problem.shape = random.draw_shape(max_elements);
    std::int64_t remaining = max_elements;
    for (const Axis& axis : space.get_axes() | std::views::reverse) {
      const bool is_extent = !axis.extent_indices.empty();
      if (is_extent && draws_shape) continue;
      const std::int64_t limit =
          (is_extent ? remaining : max_elements) / axis.dimension->multiple_of;
      const std::int64_t size =
          std::max(random.draw_size(std::min(limit, axis.max_size)), axis.min_size);
      problem = axis.resize(std::move(problem), size);
      if (is_extent) remaining /= size * axis.dimension->multiple_of;
    }
    if (draws_shape && !has_matching_rank(op.get_primary().shape, problem.shape)) continue;
    problem = space.fill_groups(std::move(problem));
    if (space.classify_case(problem, max_elements)) {
      return random.draw_index(2) == 0 ? problem : set_value_range(op, problem);
    }
  }
  fail("{}: no random problem of at most {} elements is valid; allow more elements", op.name,
       max_elements);
}

}  // namespace

std::vector<Case> list_random_cases(const ProblemSpace& space) {
  const DeriveOptions& options = space.get_options();
  const std::vector<std::string> inputs = list_data_inputs(space, space.get_variants().front());
  std::vector<Case> cases;
  for (std::int64_t index = 0; index < options.random_cases; ++index) {
    const std::uint64_t seed = options.seed + static_cast<std::uint64_t>(index);
    CaseRandomGenerator random(seed);
    Case& entry = cases.emplace_back(
        space.make_case(fmt::format("random {}", seed), draw_problem(space, random)));
    entry.inputs.seed = seed;
    for (const std::string& input : inputs) {
      entry.inputs.distributions.emplace(input, standard_distribution(options.mix, seed));
    }
  }
  return cases;
}

}  // namespace npuref::cases
