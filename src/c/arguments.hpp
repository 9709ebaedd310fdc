#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <npuref/npuref.h>
#include <npuref/call.hpp>
#include <npuref/oracle/check.hpp>

#include "core/fail.hpp"

// From the C header's structs to the library's types.
namespace npuref::c {

/// @throws Error for a null pointer.
template <class T>
[[nodiscard]] T* require_non_null(T* pointer, std::string_view what) {
  if (pointer == nullptr) fail("{} is null; supply it", what);
  return pointer;
}

[[nodiscard]] std::span<const npuref_tensor> get_tensors(const npuref_tensor* first,
                                                         std::size_t count);
[[nodiscard]] std::string_view get_tensor_name(const npuref_tensor& tensor);
[[nodiscard]] MutableTensorView make_view(const npuref_tensor& tensor);

/// What an options string says, apart from the operator's attributes and platform.
struct Options {
  std::uint64_t seed = 0;
  bool is_dry_run = false;
  CheckOptions check;
};

/// Attributes and the platform go to `call`; without one they are errors.
[[nodiscard]] Options parse_options(const char* text, Call* call);

struct ParsedCall {
  explicit ParsedCall(const npuref_call* given);

  Call call;
  Options options;
};

}  // namespace npuref::c
