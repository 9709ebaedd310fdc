#pragma once

#include <Eigen/Core>

namespace npuref {

/// The scalar types of `DType::f16` and `DType::bf16`.
using Eigen::bfloat16;
using Eigen::half;

}  // namespace npuref
