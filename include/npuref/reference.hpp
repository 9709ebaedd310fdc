#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <npuref/operator.hpp>

// Writing an operator's reference: its formula in float64, and an error bound for each element.
namespace npuref {

/// The elements of a tensor in row-major order. @throws TypeError for a complex tensor.
[[nodiscard]] std::vector<double> to_float64(const TensorView& tensor);

/// A float64 sum, with the error that a correct kernel's sum of the same terms may have.
class BoundedSum {
 public:
  /// `intermediates` is the dtype that the kernel accumulates in.
  explicit BoundedSum(DType intermediates) : intermediates_(intermediates) {}

  /// The kernel's term may be rounded once, as a product is, and be off by `term_bound` besides.
  void add(double term, double term_bound = 0) {
    total_ += term;
    term_count_ += 1;
    absolute_total_ += std::abs(term);
    running_total_sum_ += std::abs(total_);
    term_bound_total_ += term_bound;
  }

  [[nodiscard]] double get_value() const { return total_; }
  /// Holds for sequential, pairwise and per-core summation. docs/bounds.md derives it.
  [[nodiscard]] double get_bound() const;

 private:
  DType intermediates_;
  double total_ = 0;
  double term_count_ = 0;
  double absolute_total_ = 0;
  double running_total_sum_ = 0;
  double term_bound_total_ = 0;
};

/// The expected elements of one output. Distinct elements may be set from several threads.
class ExpectedOutput {
 public:
  /// `bound` is how far a correct kernel may be from `value` before it rounds to the output's
  /// dtype. An output whose dtype is not floating-point must equal `value`.
  /// @throws Error if `index`, which is row-major, is out of range, or `bound` is negative.
  void set(std::int64_t index, double value, double bound = 0);
  void set(std::int64_t index, const BoundedSum& sum) {
    set(index, sum.get_value(), sum.get_bound());
  }

  /// In place of `set`: the whole output in its own dtype, which a kernel must match bit for bit.
  [[nodiscard]] const Tensor& get_exact_tensor();

 private:
  friend class InMemoryReference;

  std::string_view name_;
  TensorSpec spec_;
  TensorView updated_input_;
  std::vector<double> values_;
  std::vector<double> bounds_;  ///< Negative for an element that was not set.
  Tensor exact_;
};

/// What `OperatorParts::reference` fills. It must set every element of every output that the call
/// produces, except that an in-place output keeps its input's value where it is not set.
class ReferenceOutputs {
 public:
  /// @throws Error for an output that the call does not produce.
  [[nodiscard]] ExpectedOutput& operator[](std::string_view name);

  /// The error of `operation_count` roundings of an intermediate whose magnitude is `value`'s.
  [[nodiscard]] double get_rounding_bound(double value, int operation_count = 1) const;
  [[nodiscard]] BoundedSum make_sum() const { return BoundedSum(intermediates_); }

 private:
  friend class InMemoryReference;

  const BoundCall* call_ = nullptr;
  DType intermediates_ = DType::f32;
  std::vector<ExpectedOutput> outputs_;
};

}  // namespace npuref
