#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include <npuref/tensor.hpp>

#include "core/function_ref.hpp"
#include "operator/reference.hpp"

// Finds the elements that a reference does not admit. Every pass of a diagnosis starts here.
namespace npuref::diagnosis {

/// An output that was checked, and whose dtype allows a comparison.
struct CheckedOutput {
  std::size_t output = 0;  ///< As in `ReferenceBlock`.
  std::string name;
  TensorView got;
  DType golden_dtype = DType::f32;
};

struct MismatchedElement {
  std::int64_t index = 0;
  double got = 0;
  double expected = 0;
  /// The bound and one rounding; zero for an exact output.
  double tolerance = 0;
};

/// How a kernel is taken to round to the output type.
enum class Rounding : std::uint8_t { nearest, toward_zero, down, up };

/// Passes the mismatches of a block to `take`, in ascending order, a batch at a time. With
/// `requires_near`, an element that only a wide bound admits is a mismatch too.
void find_mismatches(const CheckedOutput& subject, const ReferenceBlock& block, Rounding rounding,
                     FunctionRef<void(std::span<const MismatchedElement>)> take,
                     bool requires_near = false);

/// The stored bits of one element.
[[nodiscard]] std::uint64_t get_element_bits(const TensorView& tensor, std::int64_t index);

}  // namespace npuref::diagnosis
