#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <npuref/call.hpp>
#include <npuref/tiling/record.hpp>

namespace npuref {

/// The values that travel beside a record. One that is given replaces what the text says.
struct TilingOverrides {
  std::int64_t tiling_key = Tiling::kNotGiven;
  std::int64_t block_dim = Tiling::kNotGiven;
};

/// Reads a user's record for `call`, which needs no data: what `plan --json` printed (its `fields`
/// count, edited or not), the record's raw bytes (padded or not), or a string of 64-bit words.
/// Without a key, the planner's is taken.
/// @throws Error if it is none of these, or fits no record of the operator.
[[nodiscard]] Tiling parse_tiling(const Call& call, std::string_view content,
                                  const TilingOverrides& overrides = {});

/// As `parse_tiling`, from a file of at most 1 MiB.
[[nodiscard]] Tiling read_tiling(const Call& call, const std::string& path,
                                 const TilingOverrides& overrides = {});

}  // namespace npuref
