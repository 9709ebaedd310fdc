#include "benchmarks/operands.hpp"

#include <utility>

#include <npuref/oracle/check.hpp>

#include "core/fail.hpp"

namespace npuref::bench {

Operands::Operands(Call given) : call(std::move(given)), outputs(run(call)) {
  if (const Verdict verdict = check(call, outputs); !verdict.passed) fail("{}", to_text(verdict));
  for (std::size_t index = 0; index < limits::kOperands; ++index) {
    if (call.input(index).present()) read.push_back(call.input(index));
    if (outputs[index].present()) written.push_back(outputs[index]);
  }
  for (const TensorView& tensor : read) bytes += tensor.bytes();
  for (const MutableTensorView& tensor : written) bytes += tensor.bytes();
}

}  // namespace npuref::bench
