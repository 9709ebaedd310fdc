#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <npuref/cases/case.hpp>

namespace npuref::test {

/// A case, with its line of the checksum file: the name, then the checksums of the generated
/// inputs and of what `run`, `simulate` and `golden` make of them.
struct PinnedCase {
  Case entry;
  std::string line;
};

/// Reads `LIST.jsonl` and `LIST.checksums` from this folder.
[[nodiscard]] std::vector<PinnedCase> pinned_cases(std::string_view list);

/// One message for each case whose line is not the pinned one; empty if all are.
[[nodiscard]] std::string differences(const std::vector<PinnedCase>& cases);

/// Fails the current test if there are `differences`.
void expect_pinned_bits(const std::vector<PinnedCase>& cases);

}  // namespace npuref::test
