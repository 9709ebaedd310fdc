#include <npuref/generate.hpp>

#include <algorithm>
#include <cmath>

#include <npuref/input_builder.hpp>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "operator/binder.hpp"
#include "operator/entry.hpp"
#include "operator/footprint.hpp"
#include "simd/random.hpp"

namespace npuref {
namespace {

/// Uniform over a finite domain; otherwise over an interval of the default width inside it.
Distribution make_distribution(const std::optional<ValueDomain>& domain) {
  Distribution standard;
  if (!domain) return standard;
  if (std::isfinite(domain->max - domain->min)) return {.low = domain->min, .high = domain->max};
  const double width = standard.high - standard.low;
  const double low = std::min(std::max(standard.low, domain->min), domain->max - width);
  return {.low = low, .high = low + width};
}

}  // namespace

Call generate(const Call& described, const GenerateOptions& options) {
  return enter(described, [&](const BoundCall& bound) {
    require_memory(input_bytes(described), "generating the inputs");
    InputBuilder builder(bound.call(), options);
    if (const auto& generator = bound.op().get_parts().input_generator) generator(bound, builder);
    for (std::size_t input = 0; input < bound.op().inputs.size(); ++input) {
      // Data that the described call had is replaced.
      if (builder.call().input(input).data() != bound.input(input).data()) continue;
      const std::optional<ValueDomain> domain = get_value_domain(bound, input);
      if (domain && domain->min > domain->max && bound.input(input).elements() != 0) {
        fail(
            "no value is valid for {}, whose domain is from {} to {}; enlarge the dimension that "
            "it indexes",
            bound.op().inputs[input].name, domain->min, domain->max);
      }
      builder.draw(input, make_distribution(domain));
    }
    return builder.call();
  });
}

Distribution standard_distribution(InputMix mix, std::uint64_t seed) {
  const DefaultFloatEnvironment environment;
  const RandomStream stream{.seed = seed, .purpose = RandomStream::Purpose::mix};
  // Hundredths, so that the figures read well in a manifest or a command.
  const auto hundredths = [&](std::uint64_t counter, int low, int high) {
    return (low + static_cast<int>(below(high - low + 1, stream.bits(counter)))) / 100.0;
  };
  const bool narrow = mix == InputMix::single_benchmark;
  Distribution normal{.kind = Distribution::Kind::normal,
                      .mean = narrow ? hundredths(0, -500, 500) : hundredths(0, -10000, 10000),
                      .deviation = narrow ? hundredths(1, 10, 200) : hundredths(1, 100, 2500)};
  if (mix != InputMix::l1_l2) return seed % 2 == 0 ? Distribution{} : normal;
  const std::uint64_t tenth = seed % 10;
  if (tenth < 3) return {};
  if (tenth == 3) return {.low = -0.001, .high = 0.001};
  normal.outliers = tenth >= 8;
  return normal;
}

}  // namespace npuref
