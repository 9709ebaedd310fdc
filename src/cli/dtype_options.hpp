#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <npuref/operator_info.hpp>

#include "cli/command.hpp"

namespace npuref::cli {

/// The values of `--dtype`.
struct DeclaredDTypes {
  std::optional<DType> primary;                       ///< `--dtype T`.
  std::map<std::string, DType, std::less<>> by_name;  ///< `--dtype NAME=T`, by canonical names.

  [[nodiscard]] std::optional<DType> find(std::string_view name) const {
    const auto entry = by_name.find(name);
    return entry == by_name.end() ? std::nullopt : std::optional(entry->second);
  }
  [[nodiscard]] std::optional<DType> find_or_primary(std::string_view name) const {
    return find(name).or_else([this] { return primary; });
  }
};

/// `resolve_name` returns a tensor's canonical name, and throws for an unknown one.
/// @throws Error if a tensor is given two dtypes.
[[nodiscard]] DeclaredDTypes parse_dtypes(
    const Arguments& arguments, const std::function<std::string(const std::string&)>& resolve_name);
/// The names are those of the inputs and outputs of `op`.
[[nodiscard]] DeclaredDTypes parse_dtypes(const Arguments& arguments, const OperatorInfo& op);

}  // namespace npuref::cli
