#pragma once

#include <span>
#include <string>
#include <vector>

#include <npuref/cases/test.hpp>

namespace npuref::testing {

/// The cases that the filters and the shard select, each in a result that is yet to be filled.
/// @throws Error for a shard that does not exist, or for a filter or an output name that matches no
/// case while others do.
[[nodiscard]] std::vector<CaseResult> select_cases(std::span<const Case> cases,
                                                   const TestOptions& options);

/// One of `OperatorInfo`'s functions that map a name to an index.
using NameLookup = std::size_t (OperatorInfo::*)(std::string_view) const;

/// The operators of the runnable cases in which `lookup` finds `name`.
/// @throws Error if there are runnable cases and none has it, since the name is then misspelt.
[[nodiscard]] std::vector<const OperatorInfo*> find_operators_with(std::span<const Case> cases,
                                                                   NameLookup lookup,
                                                                   std::string_view name);

}  // namespace npuref::testing
