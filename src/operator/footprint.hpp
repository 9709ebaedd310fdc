#pragma once

#include <cstdint>

#include <npuref/run.hpp>

// The bytes of a call's tensors, from their types and shapes. A sum too large to hold saturates.
namespace npuref {

[[nodiscard]] std::int64_t input_bytes(const Call& call);

/// Those of `specs` that `outputs` has no memory for yet.
[[nodiscard]] std::int64_t missing_bytes(const Outputs& outputs, const OutputSpecs& specs);

/// Inputs and outputs together. @throws Error if the call is not a valid problem.
[[nodiscard]] std::int64_t tensor_bytes(const Call& call);

}  // namespace npuref
