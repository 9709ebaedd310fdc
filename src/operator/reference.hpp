#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <npuref/oracle/cause.hpp>
#include <npuref/run.hpp>

#include "core/function_ref.hpp"

namespace npuref {

/// An element is near its expected value if its error is at most this fraction of the magnitude.
inline constexpr double kNearFraction = 1.0 / 16;

/// Consecutive expected elements of one output. Its pointers are valid during the callback.
struct ReferenceBlock {
  std::size_t output = 0;
  std::int64_t first = 0;
  std::int64_t count = 0;

  /// A computed output: the float64 formula, unrounded.
  const double* values = nullptr;
  /// If requested: the maximum error of a correct kernel before it rounds to the output type. Never
  /// NaN. Infinity excludes no value, so it is finite where a NaN or infinity must be matched.
  const double* bounds = nullptr;

  /// An exact output has this instead of the two above: its elements in the output's own dtype.
  const std::byte* bytes = nullptr;
  /// Optional, laid out as `bytes`: a zero bit is one that the specification leaves undefined.
  const std::byte* defined_bits = nullptr;
  /// The NaNs in `bytes` come from arithmetic, not from a copy, so any NaN matches them.
  bool computed_nans = false;

  /// With bounds: the magnitude that these values would have if their terms did not cancel. An
  /// error that is small relative to it is near, even where the expected value is zero.
  double uncancelled_magnitude = 0;
  /// The length of the aligned runs of elements that share one sum's rounding error.
  std::int64_t group_size = 1;
};

/// What a bound allows for the rounding of a long sum, from the tightest to the widest.
enum class SumAllowance : std::uint8_t {
  typical,     ///< What a blocked or pairwise sum needs. Other correct kernels may exceed it.
  estimated,   ///< A lower bound of `measured` that needs no trial.
  measured,    ///< The default rule's: from trial summations of the terms in f32.
  worst_case,  ///< An upper bound of `measured` that needs no trial.
};

struct ReferenceOptions {
  bool with_bounds = false;
  /// The type that a correct kernel may round its intermediates to.
  DType intermediates = DType::f32;
  /// The outputs being checked, if any. Where several results are correct, they select one.
  const Outputs* got = nullptr;
  /// The outputs that the result is being stored in, if any. An exact one may be built in place.
  const Outputs* targets = nullptr;
  /// With bounds: if given, it receives the reasons why the bounds are wide.
  std::vector<std::string>* warnings = nullptr;
  SumAllowance sum_allowance = SumAllowance::measured;
  /// A sample of the elements of each output in `got` suffices.
  bool allows_sampling = false;
};

class Reference;

/// A known incorrect implementation of an operator.
struct Mutation {
  Cause cause = Cause::unknown;
  std::string description;  ///< What such a kernel does, as in "divides the variance by 999".
  std::unique_ptr<Reference> reference;  ///< Its result, with bounds as for the correct one.
  /// If its parameters were fitted to the output: the number of candidates that were searched.
  std::int64_t candidate_count = 1;
};

/// The expected result of one call, streamed so that it never has to be held in full.
class Reference {
 public:
  Reference() = default;
  virtual ~Reference() = default;
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;

  /// Passes every element that the specification defines to `sink` once. Blocks arrive from several
  /// threads at a time, in any order; where they begin and end depends on the call alone.
  virtual void stream(const ReferenceOptions& options,
                      FunctionRef<void(const ReferenceBlock&)> sink) const = 0;

  /// Writes the full result to bound outputs if it can do so without blocks, and returns whether it
  /// did.
  [[nodiscard]] virtual bool write_whole(const Outputs& /*outputs*/) const { return false; }

  /// Whether its bounds depend on `ReferenceOptions::sum_allowance`.
  [[nodiscard]] virtual bool has_long_sums() const { return false; }

  /// The mutations that could explain `got`, whose present outputs have the expected specs.
  [[nodiscard]] virtual std::vector<Mutation> make_mutations(const Outputs& /*got*/) const {
    return {};
  }

  /// The result of a correct kernel whose sums are plain f32 loops, or null. Their rounding error
  /// is large enough to resemble a mutation.
  [[nodiscard]] virtual std::unique_ptr<Reference> make_running_sum_variant() const {
    return nullptr;
  }
};

}  // namespace npuref
