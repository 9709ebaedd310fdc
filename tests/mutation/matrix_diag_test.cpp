#include <bit>
#include <cmath>
#include <cstring>

#include "mutation/harness.hpp"

namespace npuref::test {
namespace {

/// Changes one element as a kernel does that treats it as a number.
void convert_element(DType dtype, std::byte* element, std::string_view fault) {
  if (fault == "the upper half of an element is lost")
    std::memset(element + size_bytes(dtype) / 2, 0, size_bytes(dtype) / 2);
  if (dtype == DType::c64) return;
  const double original = read_element(dtype, element, 0);
  double value = original;
  if (fault == "values pass through f32") value = static_cast<float>(value);
  if (fault == "values are added to 0" && value == 0) value = 0;
  if (fault == "NaN loses its payload" && std::isnan(value)) value = NAN;
  if (fault == "infinities saturate" && std::isinf(value))
    value = std::copysign(finite_range(dtype).highest, value);
  if (fault == "subnormals are flushed" &&
      std::abs(value) < (dtype == DType::f16 ? 0x1p-14 : 0x1p-126))
    value = std::copysign(0, value);
  const bool is_changed =
      std::bit_cast<std::uint64_t>(value) != std::bit_cast<std::uint64_t>(original);
  if (is_changed || fault == "values pass through f64") write_elements(&value, dtype, element, 1);
}

void run_matrix_diag(Trial& trial, std::string_view fault) {
  const TensorView& x = trial.call().input(0);
  const Tensor& y = trial.output("y");
  const std::int64_t side = x.shape().extents().back();
  const std::int64_t width = size_bytes(x.dtype());
  const std::int64_t row_count = fault == "only the first axis is a batch" && x.shape().rank() > 2
                                     ? x.shape()[0] * side
                                     : x.elements();
  std::memset(y.data(), 0,
              fault == "the partial last block is not cleared" ? y.bytes() / 32 * 32 : y.bytes());
  for (std::int64_t row = 0; row < row_count; ++row) {
    const std::int64_t column = row % side;
    if (fault == "the partial last block of a diagonal is lost" && column >= side / 8 * 8) continue;
    const std::int64_t offset =
        fault == "offsets have 16 bits" ? (row * side + column) % 65536 : row * side + column;
    const std::int64_t source =
        fault == "the last matrix repeats the first" && row >= row_count - side ? column : row;
    std::memcpy(y.data() + offset * width, x.data() + source * width, width);
    if (!fault.empty()) convert_element(x.dtype(), y.data() + offset * width, fault);
  }
}

TEST_CASE("derived cases detect the faults of matrix_diag") {
  using enum DType;
  // With two cores, every key starts within the bound.
  Platform platform = find_platform("950");
  platform.cores = 2;
  const std::vector<std::string_view> floats = {"f16.", "f32."};
  check_mutations(derive_cases("matrix_diag", {.platform = platform,
                                               .dtypes = {f32, f16, bf16, i32, i64, c64},
                                               .max_elements = 400000}),
                  run_matrix_diag,
                  {{"values pass through f32", {"i32.", "i64."}},
                   {"values pass through f64", {"i64."}},
                   {"values are added to 0", floats},
                   {"NaN loses its payload", floats},
                   {"infinities saturate", floats},
                   {"subnormals are flushed", floats},
                   {"the upper half of an element is lost", kEachKey},
                   {"the partial last block of a diagonal is lost", kEachKey},
                   {"the last matrix repeats the first", kEachKey},
                   {"the partial last block is not cleared"},
                   {"offsets have 16 bits"},
                   {"only the first axis is a batch"}});
}

}  // namespace
}  // namespace npuref::test
