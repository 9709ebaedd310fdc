#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <npuref/tensor.hpp>

namespace npuref::io {

struct NpyHeader {
  TensorSpec spec;
  bool big_endian = false;
  bool fortran_order = false;
  std::int64_t data_offset_bytes = 0;
};

[[nodiscard]] bool is_npy(std::string_view file);

/// @throws Error unless `file` is a complete `.npy` file of plain numbers.
[[nodiscard]] NpyHeader parse_npy_header(std::string_view file);

/// What precedes the elements: a version 1 header that ends on a 64-byte boundary.
[[nodiscard]] std::string npy_header(const TensorSpec& spec);

/// The tensor in a file's bytes; `path` is for messages.
[[nodiscard]] Tensor tensor_in_npy(const Tensor& file, const std::string& path);
[[nodiscard]] Tensor tensor_in_bin(const Tensor& file, const std::string& path,
                                   const TensorSpec& spec);

/// Integers or untyped bytes stand for the bits of a float type of their size that NumPy lacks.
/// Any other tensor is left as it is.
[[nodiscard]] Tensor as_declared(const Tensor& stored, DType declared);

}  // namespace npuref::io
