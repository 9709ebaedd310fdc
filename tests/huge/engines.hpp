#pragma once

#include <cstdint>
#include <functional>

#include <npuref/call.hpp>
#include <npuref/run.hpp>

// What the tests past 2^31 elements share.
namespace npuref::test {

inline constexpr std::int64_t kPast31Bits = (std::int64_t{1} << 31) / 100 * 103;

/// A tensor that repeats `period`, which is whole pages, and takes no more memory until it is
/// written to. A period with an odd factor shows an offset that wraps at a power of two.
[[nodiscard]] Tensor periodic(const TensorView& period, const Shape& shape);

/// Whether the tensor's bytes repeat after `period_elements`.
[[nodiscard]] bool repeats(const TensorView& tensor, std::int64_t period_elements);

/// Has `verify` look at the outputs of `run`, of `golden` and, if the device has a plan that works,
/// of `simulate`. `check` must pass those of `run`, and fail them once their last element is wrong.
void verify_each_engine(const Call& call, const std::function<void(const Outputs&)>& verify);

}  // namespace npuref::test
