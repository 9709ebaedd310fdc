#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

// How npuref uses this machine. Nothing here changes a result.
namespace npuref {

[[nodiscard]] std::string_view version();

/// The most threads that a call from this thread uses: those of the caller's oneTBB arena.
[[nodiscard]] std::int64_t thread_count();

/// Runs `work` in an arena of exactly `threads` threads, even above the machine's core count.
/// The arena has fewer only where a limit on this process, such as `ulimit -v`, requires it.
void with_threads(std::int64_t threads, const std::function<void()>& work);

/// The instruction set in use: the best that the processor has, unless `NPUREF_ISA` caps it.
/// @throws Error if `NPUREF_ISA` names none.
[[nodiscard]] std::string_view active_isa();

/// The instruction sets that both this build and this processor have, best first.
[[nodiscard]] std::vector<std::string_view> available_isas();

/// Caps the instruction set for the whole process, as `NPUREF_ISA` does; "" lifts the cap.
void cap_isa(std::string_view isa);

}  // namespace npuref
