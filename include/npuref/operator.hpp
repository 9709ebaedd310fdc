#pragma once

#include <any>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include <npuref/call.hpp>
#include <npuref/generate.hpp>
#include <npuref/run.hpp>
#include <npuref/tiling/plan_types.hpp>

// Defining an operator. docs/adding-an-operator.md has examples.
namespace npuref {

class InputBuilder;      // input_builder.hpp
class Reference;         // The streamed form of a reference, which is private.
class ReferenceOutputs;  // reference.hpp
namespace sim {
struct Report;
}

/// A call that was validated against its operator's signature. Each entry point binds its call
/// once, and passes the result to the operator's parts.
class BoundCall {
 public:
  /// It borrows `call`. An input without data is validated by its dtype and shape alone.
  /// @throws Error if the inputs do not match the signature, the attributes or each other.
  explicit BoundCall(const Call& call);
  explicit BoundCall(Call&&) = delete;
  BoundCall(const BoundCall&) = delete;
  BoundCall& operator=(const BoundCall&) = delete;

  /// Each input has exactly the signature's shape, even if the caller's differs by axes of
  /// extent 1.
  [[nodiscard]] const Call& call() const { return *call_; }
  [[nodiscard]] const Operator& op() const { return call_->op(); }
  [[nodiscard]] const TensorView& input(std::size_t index) const { return call_->input(index); }
  [[nodiscard]] const TensorView& input(std::string_view name) const { return call_->input(name); }

  /// A dimension's size; for a variadic one, the product of its extents.
  /// @throws Error if this call does not determine it.
  [[nodiscard]] std::int64_t get_size(std::size_t dimension_index) const {
    const DimensionValue& value = dimensions_[dimension_index];
    if (value.source == DimensionValue::kUnbound) throw_unbound(dimension_index);
    return value.size;
  }
  [[nodiscard]] std::int64_t get_size(std::string_view dimension) const {
    return get_size(op().dimension_index(dimension));
  }

  OutputSpecs outputs;
  /// What one part of the operator computed for a later one, such as a sort or a traced graph.
  mutable std::any state;
  /// Set by `dry_run`: tensors may have no data, and the device kernel launches in that mode.
  bool is_dry_run = false;

 private:
  friend class Binder;

  struct DimensionValue {
    static constexpr std::int32_t kUnbound = -2;
    static constexpr std::int32_t kNoInput = -1;

    std::int64_t size = 0;
    const std::int64_t* extents = nullptr;  ///< Of a variadic dimension; borrowed from the call.
    std::uint32_t rank = 0;
    std::int32_t source = kUnbound;  ///< The index of the input that determined it.
  };

  explicit BoundCall(const Call* unvalidated);
  [[noreturn]] void throw_unbound(std::size_t dimension_index) const;

  const Call* call_;
  std::unique_ptr<Call> reshaped_call_;
  OperandArray<DimensionValue> dimensions_;
};

/// Where a plan puts one element of an output. Positions are flat indices into that output.
struct ElementLocation {
  /// For an element that several cores add to, or that none writes.
  static constexpr std::int64_t kShared = -1;

  std::int64_t core = kShared;
  std::int64_t tile = 0;  ///< Counted within the core.
  /// The start of the contiguous index range around this element that the core owns.
  std::int64_t core_begin = 0;
  /// The row or chunk that holds it, which the core writes as one burst.
  std::int64_t burst_begin = 0;
  std::int64_t burst_end = 0;
};

using Locator = std::function<ElementLocation(std::size_t output, std::int64_t index)>;

/// Every part is optional, and may be called from several threads at once. A part rejects a call by
/// throwing `Error`, before it writes any output.
struct OperatorParts {
  /// Validates what the signature cannot state, and may change `BoundCall::outputs`.
  std::function<void(BoundCall&)> bind = {};

  /// Computes the expected outputs in float64, with their error bounds.
  std::function<void(const BoundCall&, ReferenceOutputs&)> reference = {};

  /// The outputs have memory, and an in-place output already holds its input's values.
  std::function<void(const BoundCall&, const Outputs&)> cpu_kernel = {};

  /// Reads no data. The platform's family is one of `Signature::families`.
  /// @throws NoPlanError for a valid problem that the device cannot run.
  std::function<Plan(const BoundCall&)> planner = {};

  /// Runs a `sim::Launch` under the planner's or the caller's tiling, and returns its report. The
  /// outputs are as for `cpu_kernel`.
  std::function<sim::Report(const BoundCall&, const Tiling&, const Outputs&)> device_kernel = {};

  /// Maps output elements to cores and tiles under a tiling, or under the planner's if it is null.
  /// @throws Error if the tiling is not executable.
  std::function<Locator(const BoundCall&, const Tiling*)> locator = {};

  /// Fills inputs that must be consistent with each other. Those that it leaves without data are
  /// drawn independently.
  std::function<void(const BoundCall& described, InputBuilder&)> input_generator = {};

  /// Boundary values and data hazards for `derive_cases`, as variations of a small problem.
  std::function<std::vector<EdgeCase>(const Problem& base)> edge_cases = {};

  /// The layouts that tiling data with this key may have. By default, that of the planner's.
  std::function<std::vector<RecordLayout>(const BoundCall&, std::int64_t tiling_key)>
      tiling_layouts = {};

  /// In place of `reference`, for the library's own operators: it never holds a whole output, and
  /// borrows the `BoundCall`.
  std::function<std::unique_ptr<Reference>(const BoundCall&)> streamed_reference = {};

  /// Whether `device_kernel` honours `BoundCall::is_dry_run`. Its addresses must not depend on
  /// data.
  bool supports_dry_run = false;
};

/// Creates an operator. Each `Call`, `Outputs` and derived `Case` of it keeps it alive.
/// @throws Error if the signature is inconsistent.
[[nodiscard]] std::shared_ptr<const Operator> make_operator(Signature signature,
                                                            OperatorParts parts);

}  // namespace npuref
