#pragma once

#include <optional>
#include <string>

#include <npuref/call.hpp>

#include "cli/command.hpp"

namespace npuref::cli {

/// A file that the user named, which is a `.npy` or raw elements.
class TensorFile {
 public:
  explicit TensorFile(std::string path);

  [[nodiscard]] bool is_raw() const { return is_raw_; }
  [[nodiscard]] std::int64_t bytes() const { return content_.bytes(); }

  /// A raw file has `raw_spec`. A `.npy` of integers or untyped bytes that was `declared` to be a
  /// float type of the same size holds that type's bits. @throws Error for a raw file with no spec.
  [[nodiscard]] Tensor get_tensor(const std::optional<TensorSpec>& raw_spec,
                                  std::optional<DType> declared) const;
  /// A raw file whose shape is unknown.
  [[nodiscard]] Tensor get_flat_tensor(DType dtype) const;
  /// @throws Error if `--dtype NAME=T` `declared` another dtype than this file's `tensor` has.
  void require_dtype(const Tensor& tensor, std::string_view name,
                     std::optional<DType> declared) const;

 private:
  std::string path_;
  Tensor content_;
  bool is_raw_;
};

/// Gives `call` the inputs that `--in` names. Raw files take their types and shapes from `--dtype`
/// and `--shape`; attributes that only describe the problem are read off their sizes.
void set_input_files(const Arguments& arguments, Call& call);

}  // namespace npuref::cli
