#include "sim/machine/copy_rules.hpp"

namespace npuref::sim {
namespace {

bool has_atomic(AccessKind kind, DType dtype, const Platform& platform) {
  using enum DType;
  const bool is_common_dtype = dtype == i16 || dtype == f16 || dtype == f32;
  if (platform.family == SocFamily::ascend310p) return is_common_dtype && kind == AccessKind::add;
  return is_common_dtype || dtype == i8 || dtype == i32 || dtype == bf16;
}

}  // namespace

void throw_invalid_field(NamedByteRange burst, const char* field, std::int64_t value,
                         std::int64_t max_value, std::int64_t unit) {
  throw_violation(FindingKind::bad_copy, burst,
                  "copies {} with {} = {}, which must be {}from 0 to {}", to_string(burst), field,
                  value, unit == 1 ? "" : fmt::format("a multiple of {} ", unit), max_value);
}

void throw_unsupported_copy(NamedByteRange burst, CopyKind kind, const Platform& platform) {
  throw_violation(FindingKind::bad_copy, burst, "makes a {} copy of {}, but {} has none",
                  kind == CopyKind::compact ? "compact" : "padded", to_string(burst),
                  platform.name);
}

void throw_misaligned_copy(NamedByteRange burst, std::int64_t element_bytes) {
  throw_violation(
      FindingKind::misaligned, burst,
      "makes a plain copy of {}, which must start on a multiple of its {}-byte elements",
      to_string(burst), element_bytes);
}

void require_atomic(AccessKind kind, const GlobalTensor& tensor, const Region& region,
                    const Platform& platform) {
  const NamedByteRange range{tensor.name, region.get_extent()};
  if (!has_atomic(kind, tensor.dtype, platform)) {
    throw_violation(FindingKind::bad_copy, range,
                    "updates {} atomically, but {} has no atomic {} for {}", to_string(range),
                    platform.name, kind == AccessKind::add ? "add" : "max",
                    to_string(tensor.dtype));
  }
  const std::int64_t pitch_bytes = region.row_count > 1 ? region.pitch_bytes : 0;
  if (((region.offset_bytes | region.row_bytes | pitch_bytes) & (tensor.element_bytes - 1)) != 0) {
    throw_violation(FindingKind::misaligned, range,
                    "updates {} atomically, which splits a {} element", to_string(range),
                    to_string(tensor.dtype));
  }
}

}  // namespace npuref::sim
