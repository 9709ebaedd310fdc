#pragma once

#include "operator/reference.hpp"

namespace npuref::ops::matrix_diag {

/// The expected matrices for `x`, which is borrowed and has the last extent `side`.
[[nodiscard]] std::unique_ptr<Reference> make_reference(const TensorView& x, std::int64_t side);

}  // namespace npuref::ops::matrix_diag
