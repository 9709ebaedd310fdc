#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <npuref/generate.hpp>

#include "ops/builtin_operators.hpp"
#include "ops/histogram/binning.hpp"
#include "ops/histogram/plan.hpp"

namespace npuref::ops::histogram {

// Indices. Both operators have x, y and these attributes.
inline constexpr std::size_t kX = 0;
inline constexpr std::size_t kY = 0;
enum Attribute : std::uint8_t { kBins, kOutDType, kDeterministic, kMin, kMax };

/// The bounds of a call; none to use the range of x.
using GetRange = std::optional<Range> (*)(const Call&);
/// What the device counts. @throws NoPlanError if it is not launched.
using MakeTask = Task (*)(const BoundCall&);

[[nodiscard]] Task make_task(const BoundCall& call);

/// Adds what `histogram` and `histc` share to `parts`: the reference, both kernels, the planner and
/// the locator. `warn`, which may be null, adds the operator's own vendor hazards.
[[nodiscard]] OperatorParts add_counting_parts(OperatorParts parts, GetRange get_range,
                                               MakeTask make_device_task,
                                               void (*warn)(const Call&, Simulation&));

/// The attributes in the order of `Attribute`, given what differs between the operators.
[[nodiscard]] std::vector<AttributeInfo> make_attribute_table(const char* out_dtype_summary,
                                                              const AttributeValue& default_bound,
                                                              const char* min_summary,
                                                              const char* max_summary);

/// Where seeded elements are drawn from: the range and a little more on both sides, so that some
/// fall outside.
[[nodiscard]] Distribution make_distribution(const Range& range, DType dtype);

/// The range of seeded inputs for which none is given.
[[nodiscard]] Range get_default_range(DType dtype);

/// The part of a `Call` that both typed argument structs have.
template <class Args>
[[nodiscard]] Call make_call(const Operator& op, const Args& args) {
  Call call(op);
  call.set_input(kX, args.x).set_attribute(kBins, args.bins).set_platform(args.platform);
  call.set_attribute(kMin, args.min.number).set_attribute(kMax, args.max.number);
  if (args.deterministic) call.set_attribute(kDeterministic, true);
  if (args.out_dtype != DType::i32) {
    call.set_attribute(kOutDType, std::string(to_string(args.out_dtype)));
  }
  return call;
}

/// Runs a call into `y`, or into memory of its own if `y` is absent.
Tensor run_into(const Call& call, const MutableTensorView& y);

}  // namespace npuref::ops::histogram
