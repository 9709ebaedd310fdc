#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/oracle/verdict.hpp>
#include <npuref/tensor.hpp>

#include "operator/reference.hpp"
#include "oracle/rules/comparator.hpp"

// What `check` and `compare` share.
namespace npuref {

/// `tensor` with the shape `expected`, from which its own may differ by axes of extent 1 or by
/// being flat. @throws Error otherwise, or if it cannot be read.
[[nodiscard]] TensorView conformed(std::string_view name, const TensorView& tensor,
                                   const Shape& expected);

/// As `conformed`, for a baseline, which must also have the dtype of the checked tensor.
[[nodiscard]] TensorView conformed_baseline(std::string_view name, const TensorView& baseline,
                                            const TensorSpec& expected);

/// Recomputes `passed` and `inconclusive` of a verdict and its outputs from the required rules.
void update_results(Verdict& verdict);

/// Applies the chosen rules to one tensor, as its golden is streamed.
class TensorComparator {
 public:
  struct CheckedOutput {
    std::string name;
    TensorView got;
    DType golden_dtype = DType::f32;
    /// Without one, the levels are omitted, unless the tensor is exact under every rule.
    TensorView baseline = {};
    /// The golden is an operator's reference: its dtype is required under every rule, its bounds
    /// are derived, and its NaNs are results that the formula requires.
    bool is_operator_output = false;
    /// If set, the tensor fails every rule with this message, and no element is compared.
    std::optional<std::string> shape_error = {};
    /// The last axis holds the real and the imaginary part.
    bool is_complex = false;
    /// An integer output beside float ones. The caller's tolerances are for those, not for it.
    bool is_index = false;
  };

  /// It borrows `options`, which are resolved.
  TensorComparator(CheckedOutput output, const RuleOptions& options);

  /// Several threads may call this at once. A block with both `values` and `bytes` is a stored
  /// golden and the same numbers widened.
  void add(const ReferenceBlock& block);

  [[nodiscard]] bool has_compared_element() const { return has_compared_element_; }

  /// Appends the tensor's verdict and its warnings, and the diagnosis if its spec is incorrect. A
  /// tensor with elements, none of them compared, is inconclusive unless another output's were.
  void report(Verdict& verdict, bool has_other_compared_output = false) const;

 private:
  struct Entry {
    Rule rule;
    std::unique_ptr<rules::Comparator> comparator;  ///< Null if the spec alone fails the rule.
  };

  void add_chunk(const ReferenceBlock& block, std::int64_t offset, std::int64_t count);
  [[nodiscard]] bool has_comparable_element(const ReferenceBlock& block) const;
  [[nodiscard]] Diagnosis diagnose_spec() const;

  CheckedOutput output_;
  const RuleOptions* options_;
  std::vector<Entry> entries_;
  bool has_named_rule_ = false;
  std::atomic<bool> has_compared_element_ = false;
};

}  // namespace npuref
