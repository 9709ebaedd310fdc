#include <npuref/reference.hpp>

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "operator/operator.hpp"
#include "operator/reference_blocks.hpp"
#include "operator/rounding.hpp"
#include "operator/signature_rules.hpp"
#include "operator/validation.hpp"
#include "simd/elements.hpp"

namespace npuref {

std::vector<double> to_float64(const TensorView& tensor) {
  if (!tensor.present()) return {};
  if (tensor.dtype() == DType::c64)
    fail<TypeError>("a c64 tensor has no float64 values; read its parts");
  require_addressable("the tensor", tensor);
  require_memory(capped_product(tensor.elements(), 8), "converting a tensor to float64");
  std::vector<double> values(tensor.elements());
  read_elements(tensor.dtype(), tensor.data(), values.data(), tensor.elements());
  return values;
}

double BoundedSum::get_bound() const {
  const Rounding rounding = Rounding::of(intermediates_);
  if (absolute_total_ > rounding.largest) return std::numeric_limits<double>::infinity();
  // The terms are not stored, so there are no trials: each addition may lose a unit roundoff of its
  // partial sum. In another order, these grow evenly towards the total, plus a random walk.
  const double partial_sums = std::max(term_count_ * std::abs(total_) / 2, running_total_sum_);
  return rounding.relative * (partial_sums + (2 + std::sqrt(term_count_)) * absolute_total_) +
         term_count_ * rounding.absolute + term_bound_total_;
}

void ExpectedOutput::set(std::int64_t index, double value, double bound) {
  if (index < 0 || index >= std::ssize(values_)) {
    fail("the reference sets element {} of {}, which has {} real elements; correct the index",
         index, name_, values_.size());
  }
  if (!std::isfinite(value)) bound = 0;  // It must be matched.
  if (!(bound >= 0)) {
    fail("the reference gives element {} of {} the bound {}; give 0 or more", index, name_, bound);
  }
  values_[index] = value;
  bounds_[index] = bound;
}

const Tensor& ExpectedOutput::get_exact_tensor() {
  if (exact_.present()) return exact_;
  exact_ = updated_input_.present() ? Tensor::copy_of(updated_input_) : Tensor(spec_);
  if (!updated_input_.present()) std::fill_n(exact_.data(), exact_.bytes(), std::byte{0});
  return exact_;
}

ExpectedOutput& ReferenceOutputs::operator[](std::string_view name) {
  const std::size_t index = call_->op().output_index(name);
  if (!call_->outputs[index])
    fail("the reference sets {}, which this call does not produce; skip it", name);
  return outputs_[index];
}

double ReferenceOutputs::get_rounding_bound(double value, int operation_count) const {
  const Rounding rounding = Rounding::of(intermediates_);
  return operation_count * (rounding.relative * std::abs(value) + rounding.absolute);
}

/// Streams what `OperatorParts::reference` computes, which is evaluated once for each dtype of
/// intermediates.
class InMemoryReference final : public Reference {
 public:
  explicit InMemoryReference(const BoundCall& call) : call_(&call) {}

  void stream(const ReferenceOptions& options,
              FunctionRef<void(const ReferenceBlock&)> sink) const override {
    const ReferenceOutputs& expected = get_outputs(options.intermediates);
    for (std::size_t index = 0; index < expected.outputs_.size(); ++index) {
      if (!call_->outputs[index]) continue;
      const ExpectedOutput& output = expected.outputs_[index];
      const auto stream_block = [&](IndexRange elements, ReferenceBlock block) {
        if (output.exact_.present()) {
          block.bytes = output.exact_.data() + elements.begin * size_bytes(output.spec_.dtype);
        } else {
          block.values = &output.values_[elements.begin];
          if (options.with_bounds) block.bounds = &output.bounds_[elements.begin];
        }
        sink(block);
      };
      for_each_reference_block(index, output.spec_.shape.elements(), 1, 2 * output.spec_.bytes(),
                               stream_block);
    }
  }

 private:
  static constexpr double kNotSet = -1;

  const ReferenceOutputs& get_outputs(DType intermediates) const {
    const std::scoped_lock lock(mutex_);
    const auto found = cache_.find(intermediates);
    return (found != cache_.end() ? found
                                  : cache_.emplace(intermediates, evaluate(intermediates)).first)
        ->second;
  }

  [[nodiscard]] ReferenceOutputs evaluate(DType intermediates) const {
    const Operator& op = call_->op();
    ReferenceOutputs expected;
    expected.call_ = call_;
    expected.intermediates_ = intermediates;
    expected.outputs_.resize(op.outputs.size());
    for (std::size_t index = 0; index < op.outputs.size(); ++index) {
      const std::optional<TensorSpec>& spec = call_->outputs[index];
      if (!spec) continue;
      ExpectedOutput& output = expected.outputs_[index];
      output.name_ = op.outputs[index].name;
      output.spec_ = *spec;
      if (const auto input = op.get_rules().outputs[index].updated_input)
        output.updated_input_ = call_->input(*input);
      if (spec->dtype == DType::c64) continue;
      require_memory(capped_product(spec->shape.elements(), 16),
                     "holding the reference's values and bounds");
      output.values_.resize(spec->shape.elements());
      output.bounds_.resize(spec->shape.elements(), kNotSet);
    }
    op.get_parts().reference(*call_, expected);
    for (std::size_t index = 0; index < op.outputs.size(); ++index) {
      if (call_->outputs[index]) complete(expected.outputs_[index]);
    }
    return expected;
  }

  /// Fills the elements that were not set from the updated input, and converts an output that is
  /// not floating-point to its dtype.
  static void complete(ExpectedOutput& output) {
    const DType dtype = output.spec_.dtype;
    const bool is_exact = output.exact_.present();
    if (dtype == DType::c64 && !is_exact)
      fail("the reference leaves {} unset; fill get_exact_tensor()", output.name_);
    std::byte* integers =
        is_integral(dtype) && !is_exact ? output.get_exact_tensor().data() : nullptr;
    for (std::int64_t index = 0; index < std::ssize(output.values_); ++index) {
      double& value = output.values_[index];
      if (output.bounds_[index] == kNotSet) {
        if (is_exact) continue;
        if (!output.updated_input_.present()) {
          fail("the reference leaves element {} of {} unset; set every element", index,
               output.name_);
        }
        output.set(index, read_element(dtype, output.updated_input_.data(), index));
      } else if (is_exact) {
        fail("the reference fills {} through both set() and get_exact_tensor(); use one",
             output.name_);
      } else if (integers != nullptr) {
        write_elements(&value, dtype, integers + index * size_bytes(dtype), 1);
        if (read_element(dtype, integers, index) != value || std::abs(value) > 0x1p53) {
          fail(
              "the reference sets element {} of {} to {}, which is not a value of {} within 2^53; "
              "round it, or fill get_exact_tensor()",
              index, output.name_, value, to_string(dtype));
        }
      }
    }
  }

  const BoundCall* call_;
  mutable std::mutex mutex_;
  mutable std::map<DType, ReferenceOutputs> cache_;
};

std::unique_ptr<Reference> make_reference(const BoundCall& bound) {
  bound.op().require_part(Part::reference);
  const auto& make_streamed = bound.op().get_parts().streamed_reference;
  return make_streamed ? make_streamed(bound) : std::make_unique<InMemoryReference>(bound);
}

}  // namespace npuref
