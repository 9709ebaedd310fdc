#include <npuref/io/tensor_file.hpp>

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "io/files/foreign_formats.hpp"
#include "io/files/mapped_file.hpp"
#include "io/files/npy.hpp"
#include "io/files/staged_files.hpp"

namespace npuref {
namespace {

/// A row-major copy of elements whose first axis varies fastest.
Tensor convert_fortran_order(const TensorView& source) {
  Tensor target(source.spec());
  const Shape& shape = source.shape();
  std::array<std::int64_t, limits::kRank> strides{};
  std::array<std::int64_t, limits::kRank> position{};
  const std::int64_t element = size_bytes(source.dtype());
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    strides[axis] = axis == 0 ? element : strides[axis - 1] * shape[axis - 1];
  }
  std::int64_t offset = 0;
  for (std::int64_t byte_index = 0; byte_index < target.bytes(); byte_index += element) {
    std::copy_n(source.data() + offset, element, target.data() + byte_index);
    for (std::size_t axis = shape.rank(); axis-- > 0;) {
      offset += strides[axis];
      if (++position[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      position[axis] = 0;
    }
  }
  return target;
}

void swap_byte_order(const MutableTensorView& tensor) {
  const std::int64_t width = tensor.dtype() == DType::c64 ? 4 : size_bytes(tensor.dtype());
  for (std::int64_t byte_index = 0; byte_index < tensor.bytes(); byte_index += width) {
    std::reverse(tensor.data() + byte_index, tensor.data() + byte_index + width);
  }
}

}  // namespace

Tensor io::tensor_in_npy(const Tensor& file, const std::string& path) {
  if (!is_npy(text_of(file))) reject_foreign_format(text_of(file), path, false);
  NpyHeader header;
  try {
    header = parse_npy_header(text_of(file));
  } catch (const Error& error) {
    fail("cannot read '{}': {}", path, error.what());
  }
  Tensor tensor = tensor_in(file, header.data_offset_bytes, header.spec);
  if (header.fortran_order) {
    tensor = convert_fortran_order(tensor);
  } else if (header.big_endian || header.data_offset_bytes % size_bytes(tensor.dtype()) != 0) {
    tensor = Tensor::copy_of(tensor);
  }
  if (header.big_endian) swap_byte_order(tensor);
  return tensor;
}

Tensor io::as_declared(const Tensor& stored, DType declared) {
  const bool is_unknown_to_numpy = declared == DType::bf16 || declared >= DType::f8e4m3;
  // Untyped bytes are read as E4M3.
  const bool holds_bits = is_integer(stored.dtype()) || stored.dtype() == DType::f8e4m3;
  if (!is_unknown_to_numpy || !holds_bits || size_bytes(declared) != size_bytes(stored.dtype())) {
    return stored;
  }
  return tensor_in(stored, 0, {declared, stored.shape()});
}

Tensor io::tensor_in_bin(const Tensor& file, const std::string& path, const TensorSpec& spec) {
  reject_foreign_format(text_of(file), path, file.bytes() == spec.bytes());
  if (file.bytes() != spec.bytes()) {
    fail("'{}' has {} bytes, but {} takes {}; check the dtype and the shape", path, file.bytes(),
         to_string(spec), spec.bytes());
  }
  return tensor_in(file, 0, spec);
}

Tensor read_npy(const std::string& path) { return io::tensor_in_npy(io::read_file(path), path); }

Tensor read_bin(const std::string& path, const TensorSpec& spec) {
  return io::tensor_in_bin(io::read_file(path), path, spec);
}

void write_tensor(const std::string& path, const TensorView& tensor, FileFormat format) {
  io::StagedFiles files;
  files.add_copy(path, tensor, format);
  files.commit();
}

}  // namespace npuref
