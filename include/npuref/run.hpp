#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <npuref/call.hpp>
#include <npuref/tensor.hpp>

namespace npuref {

/// The type and shape of each output, by index; none for one that this call does not produce.
using OutputSpecs = OperandArray<std::optional<TensorSpec>>;

/// Where a call's results go. An output that the caller gives no memory for is allocated.
class Outputs {
 public:
  /// Supplies memory for the output at an index, such as a mapped file.
  using Allocator = std::function<Tensor(std::size_t index, const TensorSpec& spec)>;

  explicit Outputs(const Operator& op, Allocator allocator = {})
      : op_(op.share()), allocator_(std::move(allocator)), tensors_(op.outputs.size()) {}

  /// Has an output written into the caller's memory, which must not overlap any other operand.
  /// For `run` and `simulate`, an in-place output may be exactly the input that it updates.
  Outputs& set(std::size_t index, const MutableTensorView& tensor);
  Outputs& set(std::string_view name, const MutableTensorView& tensor) {
    return set(op_->output_index(name), tensor);
  }

  /// A tensor that is not `present()` is one that the call does not produce.
  [[nodiscard]] const Tensor& operator[](std::size_t index) const { return tensors_[index]; }
  [[nodiscard]] const Tensor& operator[](std::string_view name) const {
    return tensors_[op_->output_index(name)];
  }
  [[nodiscard]] const Operator& op() const { return *op_; }

  /// Checks the caller's tensors against `specs` and allocates the rest.
  /// @throws Error for an incorrect dtype or shape, or for memory that overlaps.
  void bind(const Call& call, const OutputSpecs& specs) { bind(call, specs, false); }
  /// As `bind`, before a kernel runs: an in-place output is its input, or becomes a copy of it.
  void bind_for_kernel(const Call& call, const OutputSpecs& specs) { bind(call, specs, true); }

 private:
  void bind(const Call& call, const OutputSpecs& specs, bool is_for_kernel);

  std::shared_ptr<const Operator> op_;
  Allocator allocator_;
  OperandArray<Tensor> tensors_;
};

/// Checks a call's inputs against each other, and gives the types and shapes of its outputs.
/// @throws Error if they do not fit.
[[nodiscard]] OutputSpecs infer_outputs(const Call& call);

/// Runs the operator's CPU kernel. A built-in one computes as the device does: in f32, rounded
/// once.
///
/// The bits depend on the inputs and the platform only. Any mathematically valid problem is taken,
/// even where the vendor has no plan. @throws Error on bad input, before any output is written.
void run(const Call& call, Outputs& outputs);
[[nodiscard]] Outputs run(const Call& call);

}  // namespace npuref
