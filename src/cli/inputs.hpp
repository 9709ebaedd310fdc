#pragma once

#include <cstdint>
#include <optional>

#include <npuref/call.hpp>

#include "cli/command.hpp"

namespace npuref::cli {

/// The options that give an operator its inputs: files, an earlier golden directory, or a seed.
[[nodiscard]] Options input_options();

/// `--dtype` and `--shape` may repeat what the files or the operator say, but not contradict it.
void require_stated_problem(const Arguments& arguments, const Call& call);

/// The call that `--dtype`, `--shape` and `--attr` describe, without data.
[[nodiscard]] Call describe_problem(const Arguments& arguments, const OperatorInfo& op);

struct Inputs {
  Call call;
  std::optional<std::uint64_t> seed;  ///< If anything was generated.
};

/// With `outputs_in_memory`, nothing is generated unless the outputs will fit too.
[[nodiscard]] Inputs load_inputs(const Arguments& arguments, Console& console,
                                 bool outputs_in_memory = false);

}  // namespace npuref::cli
