#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <npuref/error.hpp>
#include <npuref/generate.hpp>
#include <npuref/run.hpp>
#include <npuref/tiling/plan.hpp>

#include "sim/random_generator.hpp"

namespace npuref::test {

inline std::vector<const OperatorInfo*> simulated_operators() {
  std::vector<const OperatorInfo*> all(operators().begin(), operators().end());
  std::erase_if(all, [](const OperatorInfo* op) { return op->planner_only; });
  return all;
}

/// A problem that the device has a plan for, with its data.
struct Sample {
  Call call;
  Plan planned;
  std::string label;
};

/// Seeded problems of any operator, knowing only what the registry says of it.
class Sampler {
 public:
  Sampler(const OperatorInfo& op, std::int64_t most_elements)
      : op_(&op), most_elements_(most_elements) {}

  [[nodiscard]] Sample next() {
    for (int attempt = 0; attempt < 10000; ++attempt) {
      try {
        if (std::optional<Sample> sample = draw()) return *std::move(sample);
      } catch (const Error&) {
        continue;  // The operator or its planner does not take this problem.
      }
    }
    throw Error("no valid problem was drawn for " + std::string(op_->name));
  }

  /// From 1 to `most`, each magnitude as likely as any other.
  std::int64_t size(std::int64_t most) {
    const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(most)));
    const std::int64_t least = std::int64_t{1} << below(bits);
    return std::min(most, least + below(least));
  }
  std::int64_t below(std::int64_t count) { return static_cast<std::int64_t>(random_() % count); }

 private:
  template <class Items>
  auto one_of(const Items& items) {
    return items[below(std::ssize(items))];
  }

  Problem problem() {
    Problem drawn{.dtype = one_of(op_->dtypes),
                  .platform = default_platform(one_of(op_->families))};
    if (below(2) == 0) drawn.platform->cores = size(72);
    // A small UB cuts small problems as a real one cuts large ones.
    if (below(2) == 0) drawn.platform->ub_bytes = 1024 * (4 + size(160));
    const std::int64_t columns = size(most_elements_);
    const std::int64_t rows = size(most_elements_ / columns);
    drawn.shape = below(4) == 0 ? Shape{columns} : Shape{rows, columns};
    for (const AttributeInfo& attribute : op_->attributes) {
      const std::string name(attribute.name);
      if (attribute.kind == AttributeKind::flag) drawn.attributes[name] = below(2) == 0;
      if (attribute.kind == AttributeKind::choice) {
        drawn.attributes[name] = std::string(one_of(attribute.choices));
      }
      if (attribute.kind == AttributeKind::integer && below(2) == 0) {
        drawn.attributes[name] = size(below(2) == 0 ? rows : most_elements_);
      }
    }
    return drawn;
  }

  std::optional<Sample> draw() {
    const Problem drawn = problem();
    const Call described = describe(op_->name, drawn);
    for (const auto& spec : infer_outputs(described)) {
      if (spec && spec->shape.elements() > 4 * most_elements_) return std::nullopt;
    }
    Plan planned = plan(described);
    std::string label =
        std::string(op_->name) + " " + to_string(TensorSpec{drawn.dtype, drawn.shape}) + " on " +
        described.platform().name + ", " + std::to_string(described.platform().cores) +
        " cores, UB " + std::to_string(described.platform().ub_bytes) + ", key " +
        std::to_string(planned.tiling.tiling_key);
    for (const auto& [name, value] : drawn.attributes)
      label += ", " + name + "=" + to_string(value);
    return Sample{generate(described, {.seed = random_()}), std::move(planned), std::move(label)};
  }

  const OperatorInfo* op_;
  std::int64_t most_elements_;
  RandomGenerator random_;
};

}  // namespace npuref::test
