#pragma once

#include <optional>
#include <string_view>

#include <npuref/call.hpp>
#include <npuref/generate.hpp>
#include <npuref/tiling/record.hpp>

#include "cli/command.hpp"
#include "io/platform_choice.hpp"

// The options that state a platform, a problem, its generated values and its tiling.
namespace npuref::cli {

inline constexpr Option kOperatorOption = {"OP", "OP", "An operator; see npuref list",
                                           Option::Count::required};
inline constexpr Option kAttributeOption = {
    "--attr", "NAME=VALUE", "An attribute; see npuref list OP", Option::Count::repeated};

/// `--soc`, `--cores` and `--ub-bytes`.
[[nodiscard]] Options platform_options();
[[nodiscard]] io::PlatformChoice platform_choice(const Arguments& arguments);

/// Those, and `--dtype`, `--shape` and `--attr`.
[[nodiscard]] Options problem_options();
[[nodiscard]] Attributes attributes_of(const Arguments& arguments);
/// By the canonical names of `op`. @throws Error if one is given under two of its names.
[[nodiscard]] Attributes parse_attributes(const Arguments& arguments, const OperatorInfo& op);
/// @throws Error without `--shape`.
[[nodiscard]] Problem parse_problem(const Arguments& arguments, const OperatorInfo& op);

/// `--seed`, and the options that override one tensor's values.
[[nodiscard]] Options generation_options();
[[nodiscard]] GenerateOptions parse_generate_options(const Arguments& arguments,
                                                     const OperatorInfo& op);

/// `--tiling`, `--tiling-key` and `--block-dim`.
[[nodiscard]] Options tiling_options();
[[nodiscard]] std::optional<Tiling> load_tiling(const Arguments& arguments, const Call& call);

}  // namespace npuref::cli
