#pragma once

#include <span>
#include <string>
#include <string_view>

// Vendors' lists have fields and operators that npuref does not know. These functions distinguish
// them from misspellings of the ones that it does.
namespace npuref::io {

/// For a column or key that is not read; `kind` says which.
/// @throws Error if `name` is a misspelling of one of `read_names`.
void reject_misspelt_field(std::string_view kind, std::string_view name,
                           std::span<const std::string_view> read_names);

/// For a name that is no operator of npuref's.
/// @throws Error if it is a misspelling of one, or cannot be any operator's name.
void reject_misspelt_operator(std::string_view name);

}  // namespace npuref::io
