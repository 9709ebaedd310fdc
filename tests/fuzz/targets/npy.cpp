#include "io/files/npy.hpp"

#include "fuzz/target.hpp"
#include "io/files/mapped_file.hpp"
#include "support/tensors.hpp"

namespace npuref::fuzz {
namespace {

Tensor tensor_in(std::string_view file) {
  const TensorView bytes(file.data(), DType::u8, {std::ssize(file)});
  return io::tensor_in_npy(Tensor::copy_of(bytes), "input");
}

std::vector<std::string> seeds() {
  using namespace std::string_literals;
  std::vector<std::string> files;
  for (int dtype = 0; dtype <= static_cast<int>(DType::hif8); ++dtype) {
    for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{2, 1, 3}}) {
      const TensorSpec spec{static_cast<DType>(dtype), shape};
      files.push_back(io::npy_header(spec) + std::string(spec.bytes(), '\1'));
    }
  }
  for (const std::string dict : {R"({"descr":">c8","fortran_order":True,"shape":(1L,2L)})",
                                 "{'descr':'bfloat16','fortran_order':True,'shape':(2,2,2)}"}) {
    for (const char version : {'\2', '\3'}) {
      std::string file = "\x93NUMPY"s + version + '\0' + static_cast<char>(dict.size()) + "\0\0\0"s;
      files.push_back(file.append(dict).append("0123456789abcdef"));
    }
  }
  return files;
}

void feed(std::string_view input) {
  const Tensor tensor = tensor_in(input);
  const std::string written = io::npy_header(tensor.spec()).append(io::text_of(tensor));
  require(test::same_bits(must_succeed([&] { return tensor_in(written); }), tensor),
          "a tensor is read as it was written");
  require(reinterpret_cast<std::uintptr_t>(tensor.data()) % size_bytes(tensor.dtype()) == 0,
          "elements are aligned");
}

}  // namespace

Target npy_target() { return {"npy", &seeds, &feed}; }

}  // namespace npuref::fuzz
