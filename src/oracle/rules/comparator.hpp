#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <numeric>
#include <string>
#include <vector>

#include <oneapi/tbb/enumerable_thread_specific.h>

#include <npuref/oracle/rules.hpp>
#include <npuref/oracle/verdict.hpp>
#include <npuref/tensor.hpp>

#include "oracle/rules/accumulator.hpp"

// What the rules share. Each rule is one file beside this one, and knows no operator.
namespace npuref::rules {

/// One rule, as it is to be applied to one tensor.
struct Task {
  Rule rule = Rule::bound;
  TensorSpec got;
  DType golden_dtype = DType::f32;
  const RuleOptions* options = nullptr;
  /// The bounds come from an operator's arithmetic on the data, so they may be arbitrarily wide.
  bool has_derived_bounds = false;
  bool is_complex = false;  ///< As in `TensorComparator::CheckedOutput`, like the next.
  bool is_index = false;
};

/// Consecutive elements of the tensor. A pointer is null if no rule has a use for it.
struct Sample {
  std::int64_t first = 0;
  std::int64_t count = 0;

  const double* got = nullptr;
  /// At the highest precision there is.
  const double* golden = nullptr;
  /// As a golden file holds it: rounded to `Task::golden_dtype`.
  const double* stored = nullptr;
  const double* bounds = nullptr;
  const double* baseline = nullptr;

  const std::byte* got_bytes = nullptr;
  const std::byte* stored_bytes = nullptr;
  /// The golden's NaNs came out of arithmetic, which fixes neither their sign nor their payload.
  bool computed_nans = false;
  double uncancelled_magnitude = 0;  ///< As in `ReferenceBlock`.
};

class Comparator {
 public:
  explicit Comparator(const Task& task) : task_(task) {}
  virtual ~Comparator() = default;
  Comparator(const Comparator&) = delete;
  Comparator& operator=(const Comparator&) = delete;

  /// Several threads may call this at once.
  void add(const Sample& sample);
  [[nodiscard]] RuleVerdict verdict() const;

 protected:
  /// Reports the sample's bad elements, and gathers whatever else the rule needs.
  virtual void examine(const Sample& sample, BadElements& bad) = 0;
  /// Sets `passed` and the figures, given `mismatches`. It passes by default if there are none.
  virtual void decide(RuleVerdict& /*verdict*/) const {}

  [[nodiscard]] const Task& task() const { return task_; }
  [[nodiscard]] Mismatch make_mismatch(const BadElement& element) const;
  /// `amount` over the number of elements examined; zero if there were none.
  [[nodiscard]] double per_element(double amount) const {
    const std::int64_t elements = std::reduce(elements_.begin(), elements_.end());
    return elements == 0 ? 0 : amount / static_cast<double>(elements);
  }

 private:
  Task task_;
  tbb::enumerable_thread_specific<std::int64_t> elements_;
  std::mutex mutex_;
  BadElements bad_;
};

/// Equal, or both NaN.
[[nodiscard]] inline bool agree(double a, double b) {
  return a == b || (std::isnan(a) && std::isnan(b));
}

/// The error over what is allowed. Where nothing is, the larger error still ranks first.
[[nodiscard]] inline double severity_of(double got, double expected, double allowed) {
  const double severity = std::abs(got - expected) / (allowed > 0 ? allowed : 0x1p-200);
  return std::isnan(severity) ? std::numeric_limits<double>::infinity() : severity;
}

/// Element `offset` of a sample, which is further than `allowed` from `expected`.
[[nodiscard]] inline BadElement bad_element(const Sample& sample, std::int64_t offset,
                                            double expected, double allowed) {
  return {.index = sample.first + offset,
          .got = sample.got[offset],
          .expected = expected,
          .allowed = std::isfinite(expected) ? allowed : 0,
          .severity = severity_of(sample.got[offset], expected, allowed)};
}

/// The figures that the vendor's standards give a float type.
struct TypeFigures {
  double threshold;
  double mixed_rtol;
  double mixed_atol;
  double mixed_limit;
  double small_value;
  double small_value_error;
};
[[nodiscard]] TypeFigures figures_for(DType dtype);

/// No figure exceeds its limit.
[[nodiscard]] bool within_limits(const std::vector<Figure>& figures);

/// Makes a rule that passed inconclusive. `reason` also names the data that would decide.
void set_inconclusive(RuleVerdict& verdict, std::string reason);

[[nodiscard]] std::unique_ptr<Comparator> make_bound_comparator(const Task& task);
[[nodiscard]] std::unique_ptr<Comparator> make_close_comparator(const Task& task);
[[nodiscard]] std::unique_ptr<Comparator> make_mere_mare_comparator(const Task& task);
[[nodiscard]] std::unique_ptr<Comparator> make_mixed_comparator(const Task& task);
[[nodiscard]] std::unique_ptr<Comparator> make_level_comparator(const Task& task);
[[nodiscard]] std::unique_ptr<Comparator> make_torch_comparator(const Task& task);
[[nodiscard]] std::unique_ptr<Comparator> make_exact_comparator(const Task& task);
[[nodiscard]] std::unique_ptr<Comparator> make_integer_comparator(const Task& task);

/// Reports the elements of a sample whose bits differ from the golden's; across integer types,
/// whose values do.
void find_inexact(const Task& task, const Sample& sample, BadElements& bad);

}  // namespace npuref::rules
