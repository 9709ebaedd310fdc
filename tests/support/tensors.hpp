#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <npuref/run.hpp>
#include <npuref/tensor.hpp>

namespace npuref::test {

/// Uninitialised memory that ends at a page which faults, so that any access past the end is seen.
/// Its start is therefore aligned only as its size implies.
[[nodiscard]] Tensor guarded(const TensorSpec& spec);

/// A guarded tensor of any real dtype, converted from `values` with Eigen's scalars.
[[nodiscard]] Tensor tensor_of(DType dtype, const Shape& shape, const std::vector<double>& values);

/// The elements of a tensor of any real dtype, converted with Eigen's scalars.
[[nodiscard]] std::vector<double> doubles_of(const TensorView& tensor);

/// The same call on guarded copies of its inputs.
[[nodiscard]] Call with_guarded_inputs(const Call& call);

/// Outputs that are guarded and filled with a pattern, so that an unwritten byte shows.
[[nodiscard]] Outputs guarded_outputs(const Call& call);

[[nodiscard]] bool same_bits(const TensorView& a, const TensorView& b);
[[nodiscard]] bool same_bits(const Outputs& a, const Outputs& b);

/// Calls `body` once on each instruction set that this machine has.
void for_each_isa(const std::function<void()>& body);

}  // namespace npuref::test
