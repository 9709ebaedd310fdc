#include <algorithm>
#include <array>
#include <cstring>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/files/npy.hpp"
#include "io/json_keys.hpp"
#include "io/json_values.hpp"

namespace npuref::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct TypeCode {
  std::string_view text;
  DType dtype;
};

// The first entry for a dtype is the one that is written. ml_dtypes saves bf16 and E4M3 as untyped
// bytes, and E5M2 as a one-byte float, which NumPy cannot load.
constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {"<f4", DType::f32},    {"<f2", DType::f16},     {"<V2", DType::bf16}, {"<g2", DType::bf16},
    {"<f8", DType::f64},    {"|i1", DType::i8},      {"|u1", DType::u8},   {"<i2", DType::i16},
    {"<u2", DType::u16},    {"<i4", DType::i32},     {"<u4", DType::u32},  {"<i8", DType::i64},
    {"<u8", DType::u64},    {"|b1", DType::boolean}, {"<c8", DType::c64},  {"<V1", DType::f8e4m3},
    {"<V1", DType::f8e5m2}, {"<f1", DType::f8e5m2},  {"<V1", DType::hif8},
});

/// Follows the dict, where it tells E5M2 from the other untyped bytes. NumPy skips it.
constexpr std::string_view kE5m2Comment = " # float8_e5m2";
constexpr std::string_view kResaveRemedy = "save it again with numpy.save";

DType parse_descriptor(std::string_view descriptor) {
  const bool has_order = descriptor.find_first_of("<>|=") == 0;
  const std::string_view code = descriptor.substr(has_order ? 1 : 0);
  for (const TypeCode& known : kTypeCodes) {
    if (known.text.substr(1) == code) return known.dtype;
  }
  for (const TypeCode& known : kTypeCodes) {
    if (numpy_name(known.dtype) == code) return known.dtype;
  }
  fail<TypeError>("it holds {} ('{}'), which npuref does not read; save an array of plain numbers",
                  code.starts_with('O') ? "Python objects" : "another type",
                  descriptor.substr(0, 32));
}

Json parse_header_literal(std::string_view text) {
  constexpr std::size_t kMaxDictBytes = 65535;
  if (text.size() > kMaxDictBytes) fail("it has more than {} bytes", kMaxDictBytes);
  std::string literal;
  for (const char character : text) {
    // Python 2 wrote (4L, 63L).
    const bool follows_digit = !literal.empty() && literal.back() >= '0' && literal.back() <= '9';
    if (character != 'L' || !follows_digit) literal += character;
  }
  return parse_python_literal(literal);
}

void parse_dict(std::string_view text, NpyHeader& header) {
  const std::size_t comment_offset = std::min(text.find('#', text.rfind('}')), text.size());
  Json dict;
  try {
    dict = parse_header_literal(trimmed(text.substr(0, comment_offset)));
    if (!member(dict, "descr").is_array()) {
      require_known_keys(dict, {"descr", "fortran_order", "shape"});
      field(dict, "descr", as_text);
      header.fortran_order = field(dict, "fortran_order", as_flag);
      header.spec.shape = Shape(field(dict, "shape", as_extents));
    }
  } catch (const Error& error) {
    const std::string_view cause = error.what();
    fail("its header is damaged ({}); {}", cause.substr(0, cause.rfind("; ")), kResaveRemedy);
  }
  if (dict["descr"].is_array()) {
    fail<TypeError>("it holds records with fields; save an array of plain numbers");
  }
  const std::string descriptor = as_text(dict["descr"]);
  header.spec.dtype = parse_descriptor(descriptor);
  header.big_endian = descriptor.starts_with('>');
  if (descriptor == "<V1" && trimmed(text.substr(comment_offset)) == trimmed(kE5m2Comment)) {
    header.spec.dtype = DType::f8e5m2;
  }
}

}  // namespace

bool is_npy(std::string_view file) { return file.starts_with(kMagic); }

NpyHeader parse_npy_header(std::string_view file) {
  constexpr std::size_t kVersionEnd = 8;
  constexpr std::size_t kMinFileBytes = 12;
  if (!is_npy(file) || file.size() < kMinFileBytes) {
    fail(
        "it does not start as a .npy file does; save one array with numpy.save, or name a raw "
        "file .bin");
  }
  const int version = static_cast<unsigned char>(file[kMagic.size()]);
  const int minor_version = static_cast<unsigned char>(file[kMagic.size() + 1]);
  if (version < 1 || version > 3 || minor_version != 0) {
    fail("it is of .npy version {}.{}, but only 1.0, 2.0 and 3.0 are known; {}", version,
         minor_version, kResaveRemedy);
  }
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  std::uint32_t dict_bytes = 0;
  std::memcpy(&dict_bytes, &file[kVersionEnd], length_bytes);
  const std::size_t offset = kVersionEnd + length_bytes + dict_bytes;
  if (offset > file.size()) {
    fail("it has {} bytes, but its header alone claims {}; it was truncated, so write it again",
         file.size(), offset);
  }
  NpyHeader header{.spec = {}, .data_offset_bytes = static_cast<std::int64_t>(offset)};
  parse_dict(file.substr(kVersionEnd + length_bytes, dict_bytes), header);
  if (const std::int64_t data_bytes = std::ssize(file) - header.data_offset_bytes;
      data_bytes != header.spec.bytes()) {
    fail("its header says {}, which takes {} bytes, but {} follow; {}", to_string(header.spec),
         header.spec.bytes(), data_bytes,
         data_bytes < header.spec.bytes() ? "it was truncated, so write it again"
                                          : "save one array in each file");
  }
  return header;
}

std::string npy_header(const TensorSpec& spec) {
  constexpr std::int64_t kPrefixBytes = 10;
  constexpr std::int64_t kAlignment = 64;
  std::string dict = fmt::format(
      "{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
      std::ranges::find(kTypeCodes, spec.dtype, &TypeCode::dtype)->text,
      listed(spec.shape.extents(), [](std::int64_t extent) { return std::to_string(extent); }),
      spec.shape.rank() == 1 ? "," : "");
  if (spec.dtype == DType::f8e5m2) dict += kE5m2Comment;
  const std::int64_t length =
      align_up(kPrefixBytes + std::ssize(dict) + 1, kAlignment) - kPrefixBytes;
  dict.resize(length - 1, ' ');
  return std::string(kMagic) + '\x01' + '\x00' + static_cast<char>(length & 0xFF) +
         static_cast<char>(length >> 8) + dict + '\n';
}

}  // namespace npuref::io
