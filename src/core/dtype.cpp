#include <npuref/dtype.hpp>

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace npuref {
namespace {

/// The short name, NumPy's, then any others.
using Spellings = std::array<std::string_view, 6>;

// In the order of `DType`.
constexpr auto kSpellings = std::to_array<Spellings>({
    {"f32", "float32", "fp32", "float"},
    {"f16", "float16", "fp16", "half"},
    {"bf16", "bfloat16", "bfp16"},
    {"f64", "float64", "fp64", "double"},
    {"i8", "int8", "s8"},
    {"u8", "uint8"},
    {"i16", "int16", "short", "s16"},
    {"u16", "uint16"},
    {"i32", "int32", "int", "s32"},
    {"u32", "uint32"},
    {"i64", "int64", "long", "s64"},
    {"u64", "uint64"},
    {"bool", "bool"},
    {"c64", "complex64"},
    {"f8e4m3", "float8_e4m3fn", "fp8_e4m3fn", "fp8_e4m3", "fp8e4m3", "f8_e4m3fn"},
    {"f8e5m2", "float8_e5m2", "fp8_e5m2", "fp8e5m2", "f8_e5m2"},
    {"hif8", "hifloat8", "hifp8"},
});

}  // namespace

std::string_view to_string(DType dtype) {
  return kSpellings.at(static_cast<std::size_t>(dtype))[0];
}

std::string_view numpy_name(DType dtype) {
  return kSpellings.at(static_cast<std::size_t>(dtype))[1];
}

DType parse_dtype(std::string_view text) {
  const std::string lower = lowercase(trimmed(text));
  std::string_view name = lower;
  for (const std::string_view prefix : {"torch.", "numpy.", "np.", "ge::", "dt_", "acl_"}) {
    name = without_prefix(name, prefix);
  }
  if (name.ends_with("_t")) name.remove_suffix(2);
  for (std::size_t index = 0; index < kSpellings.size() && !name.empty(); ++index) {
    if (std::ranges::count(kSpellings[index], name) != 0) return static_cast<DType>(index);
  }
  fail<TypeError>("'{}' is not a dtype; use one of {}", text,
                  listed(kSpellings, [](const Spellings& names) { return names[0]; }));
}

}  // namespace npuref
