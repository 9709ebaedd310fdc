#pragma once

#include <npuref/error.hpp>
#include <npuref/operator.hpp>

#include "core/float_environment.hpp"

// What every public entry point does around its body.
namespace npuref {

/// @throws Error unless every input that is present has data.
void require_input_data(const Call& call);

/// Throws the `Error` being handled again, with the operator's name in front.
[[noreturn]] void rethrow_named(const Signature& op);

/// Calls `body()` in the default floating-point environment, and names the operator in its errors.
auto enter(const Signature& op, const auto& body) {
  const DefaultFloatEnvironment environment;
  try {
    return body();
  } catch (const Error&) {
    rethrow_named(op);
  }
}

/// Binds the call, whose inputs need no data, and calls `body(bound)`.
auto enter(const Call& call, const auto& body) {
  return enter(call.op(), [&] {
    BoundCall bound(call);
    return body(bound);
  });
}

/// Also requires `part` and, unless that is the planner, the inputs' data.
auto enter(const Call& call, Part part, const auto& body) {
  return enter(call.op(), [&] {
    call.op().require_part(part);
    if (part != Part::planner) require_input_data(call);
    BoundCall bound(call);
    return body(bound);
  });
}

}  // namespace npuref
