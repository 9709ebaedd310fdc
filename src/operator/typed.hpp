#pragma once

#include <cstddef>

#include <npuref/run.hpp>

#include "operator/operator.hpp"

// Between an operator's typed structs and the generic call. Everything is in the operator's order.
namespace npuref {

template <class... Views>
[[nodiscard]] Call call_with(const Operator& op, const Views&... inputs) {
  Call call(op);
  std::size_t index = 0;
  (call.set_input(index++, inputs), ...);
  return call;
}

template <class... Views>
[[nodiscard]] Outputs outputs_in(const Operator& op, const Views&... views) {
  Outputs outputs(op);
  std::size_t index = 0;
  (outputs.set(index++, views), ...);
  return outputs;
}

template <class... Views>
void run_into(const Call& call, const Views&... views) {
  Outputs outputs = outputs_in(call.op(), views...);
  run(call, outputs);
}

}  // namespace npuref
