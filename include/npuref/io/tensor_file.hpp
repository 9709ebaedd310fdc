#pragma once

#include <cstdint>
#include <string>

#include <npuref/tensor.hpp>

// Tensors in `.npy` and raw `.bin` files. A tensor that was read is a copy, so neither it nor its
// file is affected when the other changes.
namespace npuref {

enum class FileFormat : std::uint8_t { npy, bin };

/// Reads `.npy` versions 1 to 3, in either byte order and in C or Fortran order.
/// @throws Error if the file is truncated, is modified while it is read, or holds anything but
/// plain numbers.
[[nodiscard]] Tensor read_npy(const std::string& path);

/// Reads dense, row-major, little-endian elements. @throws Error unless the size is exactly right.
[[nodiscard]] Tensor read_bin(const std::string& path, const TensorSpec& spec);

/// The file appears completely or not at all. It replaces any that has its name, whose mode it
/// keeps, and a symbolic link is followed.
void write_tensor(const std::string& path, const TensorView& tensor,
                  FileFormat format = FileFormat::npy);

}  // namespace npuref
