#include "cli/tensor_files.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "cli/dtype_options.hpp"
#include "cli/problem_options.hpp"
#include "io/files/foreign_formats.hpp"
#include "io/files/mapped_file.hpp"
#include "io/files/npy.hpp"
#include "operator/binder.hpp"

namespace npuref::cli {

TensorFile::TensorFile(std::string path)
    : path_(std::move(path)),
      content_(io::map_file(path_)),
      is_raw_(!io::is_npy(io::text_of(content_)) && !lowercase(path_).ends_with(".npy")) {}

Tensor TensorFile::get_tensor(const std::optional<TensorSpec>& raw_spec,
                              std::optional<DType> declared) const {
  if (is_raw_) {
    if (!raw_spec) {
      io::reject_foreign_format(io::text_of(content_), path_, false);
      fail("'{}' is a raw file, which has no header; give --dtype and --shape", path_);
    }
    return io::tensor_in_bin(content_, path_, *raw_spec);
  }
  const Tensor stored = io::tensor_in_npy(content_, path_);
  return declared ? io::as_declared(stored, *declared) : stored;
}

Tensor TensorFile::get_flat_tensor(DType dtype) const {
  io::reject_foreign_format(io::text_of(content_), path_, false);
  return io::tensor_in_bin(content_, path_, {dtype, {bytes() / size_bytes(dtype)}});
}

void TensorFile::require_dtype(const Tensor& tensor, std::string_view name,
                               std::optional<DType> declared) const {
  if (declared && tensor.dtype() != *declared) {
    fail("--dtype says that {} is {}, but '{}' holds {}; omit the option, or convert the file",
         name, to_string(*declared), path_, to_string(tensor.dtype()));
  }
}

void set_input_files(const Arguments& arguments, Call& call) {
  const OperatorInfo& op = call.op();
  const DeclaredDTypes dtypes = parse_dtypes(arguments, op);
  std::map<std::size_t, TensorFile> files;
  for (const auto& [name, path] : arguments.pairs("--in")) {
    if (!files.emplace(op.input_index(name), path).second) {
      fail("--in gives {} twice, under two of its names; give it once", name);
    }
  }
  std::optional<Call> described;
  if (std::ranges::any_of(files, [](const auto& entry) { return entry.second.is_raw(); })) {
    if (arguments.has("--shape") && dtypes.primary) {
      InputByteCounts byte_counts(op.inputs.size());
      for (const auto& [index, file] : files) {
        byte_counts[index] = file.is_raw() ? file.bytes() : file.get_tensor({}, {}).bytes();
      }
      described = describe(op, parse_problem(arguments, op), byte_counts);
    } else if (arguments.has("--from")) {
      described = call;
    }
  }
  for (const auto& [index, file] : files) {
    const std::string_view name = op.inputs[index].name;
    std::optional<TensorSpec> spec;
    if (described && described->input(index).present()) {
      const TensorView& input = described->input(index);
      spec = TensorSpec{dtypes.find(name).value_or(input.dtype()), input.shape()};
    }
    call.set_input(index, file.get_tensor(spec, dtypes.find_or_primary(name)));
  }
}

}  // namespace npuref::cli
