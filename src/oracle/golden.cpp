#include <npuref/oracle/golden.hpp>

#include <algorithm>
#include <functional>
#include <vector>

#include <oneapi/tbb/enumerable_thread_specific.h>

#include "core/partition.hpp"
#include "operator/entry.hpp"
#include "operator/operator.hpp"
#include "operator/reference.hpp"
#include "oracle/progress_meter.hpp"
#include "simd/elements.hpp"

namespace npuref {
namespace {

OutputSpecs unrounded_specs(OutputSpecs specs) {
  for (std::optional<TensorSpec>& spec : specs) {
    if (spec && is_float(spec->dtype)) {
      spec->dtype = DType::f64;
    } else {
      spec.reset();
    }
  }
  return specs;
}

std::byte* element(const Tensor& tensor, std::int64_t index) {
  return tensor.data() + index * size_bytes(tensor.dtype());
}

void store(const ReferenceBlock& block, const Tensor& output, const Tensor& unrounded) {
  std::byte* target = element(output, block.first);
  const std::int64_t bytes = block.count * size_bytes(output.dtype());
  if (block.values != nullptr) {
    write_elements(block.values, output.dtype(), target, block.count);
  } else if (block.defined_bits != nullptr) {
    std::transform(block.bytes, block.bytes + bytes, block.defined_bits, target, std::bit_and());
  } else if (block.bytes != target) {
    std::copy_n(block.bytes, bytes, target);
  }
  if (!unrounded.present()) return;
  std::byte* wide = element(unrounded, block.first);
  if (block.values != nullptr) {
    write_elements(block.values, DType::f64, wide, block.count);
  } else {
    read_elements(output.dtype(), target, reinterpret_cast<double*>(wide), block.count);
  }
}

/// Remembers what was written, so that only the rest need be zeroed: usually nothing.
class Coverage {
 public:
  void add(std::size_t output, IndexRange written) {
    std::vector<IndexRange>& stretches = by_thread_.local()[output];
    if (!stretches.empty() && stretches.back().end() == written.begin) {
      stretches.back().count += written.count;
    } else {
      stretches.push_back(written);
    }
  }

  void zero_the_rest(std::size_t output, const Tensor& tensor) const {
    if (!tensor.present()) return;
    std::vector<IndexRange> written = {{tensor.elements(), 0}};
    for (const auto& outputs : by_thread_) {
      written.insert(written.end(), outputs[output].begin(), outputs[output].end());
    }
    std::ranges::sort(written, {}, &IndexRange::begin);
    std::int64_t next = 0;
    for (const IndexRange stretch : written) {
      std::fill(element(tensor, next), element(tensor, stretch.begin), std::byte{0});
      next = stretch.end();
    }
  }

 private:
  tbb::enumerable_thread_specific<OperandArray<std::vector<IndexRange>>> by_thread_;
};

}  // namespace

void golden(const Call& call, Outputs& outputs, const GoldenOptions& options) {
  enter(call, Part::reference, [&](const BoundCall& bound) {
    const Operator& op = call.op();
    const OutputSpecs& specs = bound.outputs;
    const std::unique_ptr<Reference> reference = make_reference(bound);
    outputs.bind(call, specs);
    const Outputs none(op);
    const Outputs& unrounded = options.unrounded != nullptr ? *options.unrounded : none;
    if (options.unrounded != nullptr) options.unrounded->bind(call, unrounded_specs(specs));

    std::int64_t total = 0;
    for (const auto& spec : specs) total += spec ? spec->shape.elements() : 0;
    ProgressMeter meter(options.progress, total);
    if (options.unrounded == nullptr && reference->write_whole(outputs)) return meter.finish();
    Coverage coverage;
    reference->stream({.targets = &outputs}, [&](const ReferenceBlock& block) {
      if (block.count == 0) return;
      store(block, outputs[block.output], unrounded[block.output]);
      coverage.add(block.output, {block.first, block.count});
      meter.advance(block.first, block.count);
    });
    for (std::size_t index = 0; index < op.outputs.size(); ++index) {
      coverage.zero_the_rest(index, outputs[index]);
      coverage.zero_the_rest(index, unrounded[index]);
    }
    meter.finish();
  });
}

Outputs golden(const Call& call) {
  Outputs outputs(call.op());
  golden(call, outputs);
  return outputs;
}

}  // namespace npuref
