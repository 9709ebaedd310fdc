#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <npuref/cases/derive.hpp>
#include <npuref/tiling/plan_types.hpp>

#include "core/function_ref.hpp"

namespace npuref::cases {

struct Observation {
  bool is_valid = false;           ///< The signature and the planner, if any, accept the problem.
  std::optional<Plan> plan = {};   ///< Of a valid problem, if the operator has a planner.
  std::int64_t element_count = 0;  ///< Of the largest input or output.
};

[[nodiscard]] Observation observe_problem(const Operator& op, const Problem& problem);

/// The problems that run the same device code: one key, strategy and element width. Without a
/// planner, every problem is in the default class.
struct TilingClass {
  std::int64_t key = 0;
  std::string strategy = {};
  std::int64_t element_bytes = 0;

  friend auto operator<=>(const TilingClass&, const TilingClass&) = default;
};

[[nodiscard]] TilingClass classify_tiling(const Problem& problem, const Plan& plan);
/// For example "key17.short rows.idle cores".
[[nodiscard]] std::string format_case_name(const TilingClass& tiling_class,
                                           std::string_view reason);

/// Whether a dimension has a default and only a few sizes, such as 3 or 4 coordinates. It is then
/// not an axis.
[[nodiscard]] bool is_setting(const Operator& op, const Dimension& dimension);

/// A free dimension of the signature. Its sizes count units of `Dimension::multiple_of`.
struct Axis {
  const Dimension* dimension = nullptr;
  std::string label = {};  ///< For the names of cases and boundaries.
  /// Where it appears in the primary shape. A variadic one is the last of its axes; the rest are 1.
  std::vector<std::size_t> extent_indices = {};
  bool is_innermost = false;  ///< It is the last axis of the primary shape.
  std::int64_t min_size = 1;  ///< At least 1.
  std::int64_t max_size = 0;
  /// A small, odd size at which data can expose a fault: a row of one element, for example,
  /// normalises to the same value whatever the kernel read.
  std::int64_t nondegenerate_size = 0;

  [[nodiscard]] std::int64_t get_size(const Problem& problem) const;
  [[nodiscard]] Problem resize(Problem problem, std::int64_t size) const;
};

using ProblemPredicate = FunctionRef<bool(const Problem&)>;

/// The largest size in [min_size, max_size] that `accepts`, by bisection. None unless it accepts
/// `min_size` or `max_size`.
[[nodiscard]] std::optional<std::int64_t> find_largest_size(
    std::int64_t min_size, std::int64_t max_size, FunctionRef<bool(std::int64_t)> accepts);

/// The problems that an operator's signature and the options leave open.
class ProblemSpace {
 public:
  /// It borrows `op`. @throws Error, with the operator's reason, if no small problem is valid.
  ProblemSpace(const Operator& op, const DeriveOptions& options);

  [[nodiscard]] const Operator& get_operator() const { return *op_; }
  [[nodiscard]] const DeriveOptions& get_options() const { return options_; }
  [[nodiscard]] const Platform& get_platform() const { return platform_; }
  [[nodiscard]] bool has_planner() const { return op_->has_part(Part::planner); }
  /// Those of the primary shape in order, then those that only an attribute gives.
  [[nodiscard]] std::span<const Axis> get_axes() const { return axes_; }
  /// Each valid combination of dtype, flags and choices, at the axes' non-degenerate sizes.
  [[nodiscard]] std::span<const Problem> get_variants() const { return variants_; }

  /// None unless `problem` makes a case that any data can run: it is valid, is no hazard, has the
  /// options' dtypes, and has no tensor above `max_elements`.
  [[nodiscard]] std::optional<TilingClass> classify_case(
      const Problem& problem, std::optional<std::int64_t> max_elements) const;

  /// Enlarges each dimension that another partitions until every group has several members.
  [[nodiscard]] Problem fill_groups(Problem problem) const;
  /// `problem` with every axis at `size`, or at the nearest size that it may have.
  [[nodiscard]] Problem resize_all(Problem problem, std::int64_t size) const;
  /// `variant` with the sizes of `source`.
  [[nodiscard]] Problem copy_sizes(Problem variant, const Problem& source) const;
  /// Enlarges the axes towards their non-degenerate sizes, as far as `accepts` allows.
  [[nodiscard]] Problem grow_axes(Problem problem, ProblemPredicate accepts) const;
  /// The equivalent of a valid problem with the variants' rank and canonical attribute names.
  [[nodiscard]] Problem flatten_problem(const Problem& problem) const;

  [[nodiscard]] Case make_case(std::string name, Problem problem,
                               Distributions distributions = {}) const;

 private:
  [[nodiscard]] Shape add_primary_axes();
  void add_axis(const Dimension& dimension, std::vector<std::size_t> extent_indices);

  const Operator* op_;
  DeriveOptions options_;  ///< Its attributes are coerced, and have their canonical names.
  Platform platform_;
  std::vector<Axis> axes_;
  std::vector<Problem> variants_;
};

/// Equal for equal problems of one operator and platform.
[[nodiscard]] std::string format_problem(const Problem& problem);

}  // namespace npuref::cases
