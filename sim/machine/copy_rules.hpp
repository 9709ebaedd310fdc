#pragma once

#include <cstdint>
#include <optional>

#include <npuref/sim/core.hpp>

#include "sim/machine/machine.hpp"
#include "sim/sanitizer/access_log.hpp"
#include "sim/sanitizer/findings.hpp"

// The device's rules for copies. They are inline, so that checks of constant arguments vanish.
namespace npuref::sim {

inline constexpr std::int64_t kMaxBurstCount = 4095;
inline constexpr std::int64_t kMaxPlainBytes = 65535 * kBlockBytes;  ///< Of a burst or a gap.
inline constexpr std::int64_t kMaxPaddedBytes = 2097151;
inline constexpr std::int64_t kMaxPaddedGap = (std::int64_t{1} << 32) - 1;

/// The bytes that a valid copy moves. Both regions have one row for each burst.
struct Transfer {
  Region gm;
  Region ub;  ///< Its rows include the padding.
};

[[noreturn, gnu::cold]] void throw_invalid_field(NamedByteRange burst, const char* field,
                                                 std::int64_t value, std::int64_t max_value,
                                                 std::int64_t unit);
[[noreturn, gnu::cold]] void throw_unsupported_copy(NamedByteRange burst, CopyKind kind,
                                                    const Platform& platform);
[[noreturn, gnu::cold]] void throw_misaligned_copy(NamedByteRange burst,
                                                   std::int64_t element_bytes);

/// @throws Violation unless the SoC has this kind of copy, and its arguments are within the limits.
[[nodiscard, gnu::always_inline]] inline Transfer resolve_copy(const Copy& copy, bool is_inward,
                                                               const GlobalTensor& tensor,
                                                               const Platform& platform) {
  const std::int64_t element_bytes = tensor.element_bytes;
  const std::int64_t gm_offset = clamp_size(copy.gm_offset_bytes);
  const auto get_burst = [&] [[gnu::always_inline]] () -> NamedByteRange {
    return {tensor.name, {gm_offset, gm_offset + clamp_size(copy.burst_bytes)}};
  };
  // `unit` is a power of two.
  const auto require = [&] [[gnu::always_inline]] (const char* field, std::int64_t value,
                                                   std::int64_t max_value, std::int64_t unit) {
    if (value != 0 && (value < 0 || value > max_value || (value & (unit - 1)) != 0)) {
      throw_invalid_field(get_burst(), field, value, max_value, unit);
    }
  };
  const bool is_plain = copy.kind == CopyKind::plain;
  const bool is_compact = copy.kind == CopyKind::compact;
  const bool is_950 = platform.family == SocFamily::ascend950;
  if (is_plain) {
    require("burst_bytes", copy.burst_bytes, kMaxPlainBytes + kBlockBytes - 1, 1);
    require("gm_gap_bytes", copy.gm_gap_bytes, kMaxPlainBytes, kBlockBytes);
    require("ub_gap_bytes", copy.ub_gap_bytes, kMaxPlainBytes, kBlockBytes);
  } else {
    if (is_compact ? !is_950 : !platform.has_padded_copy()) {
      throw_unsupported_copy(get_burst(), copy.kind, platform);
    }
    const bool is_wide = is_950 && !is_inward;
    const std::int64_t max_gm_gap = is_wide ? (std::int64_t{1} << 40) - 1 : kMaxPaddedGap;
    const std::int64_t max_ub_gap = is_wide ? kMaxPlainBytes : kMaxPaddedGap * kBlockBytes;
    require("burst_bytes", copy.burst_bytes, kMaxPaddedBytes, element_bytes);
    require("gm_gap_bytes", copy.gm_gap_bytes, max_gm_gap, 1);
    require("ub_gap_bytes", copy.ub_gap_bytes, is_compact ? 0 : max_ub_gap, kBlockBytes);
  }
  const std::int64_t max_side_bytes = is_inward && copy.kind == CopyKind::padded ? kBlockBytes : 0;
  require("left_pad_bytes", copy.left_pad_bytes, max_side_bytes, element_bytes);
  require("right_pad_bytes", copy.right_pad_bytes, max_side_bytes, element_bytes);
  if (is_plain && (copy.gm_offset_bytes & (element_bytes - 1)) != 0) {
    throw_misaligned_copy(get_burst(), element_bytes);
  }
  require("bursts", copy.bursts, kMaxBurstCount, 1);

  const std::int64_t gm_bytes = is_plain ? copy.burst_bytes & -kBlockBytes : copy.burst_bytes;
  const std::int64_t ub_bytes =
      is_compact ? gm_bytes
                 : align_up_to_block(copy.left_pad_bytes + gm_bytes + copy.right_pad_bytes);
  return {{gm_offset, gm_bytes, copy.bursts, gm_bytes + copy.gm_gap_bytes},
          {clamp_size(copy.ub_offset_bytes), ub_bytes, copy.bursts, ub_bytes + copy.ub_gap_bytes}};
}

/// @throws Violation unless the SoC has this atomic for the dtype, and `region` splits no element.
void require_atomic(AccessKind kind, const GlobalTensor& tensor, const Region& region,
                    const Platform& platform);

}  // namespace npuref::sim
