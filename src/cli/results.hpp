#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/io/tensor_file.hpp>
#include <npuref/run.hpp>

#include "cli/command.hpp"
#include "io/files/staged_files.hpp"

// What commands write and print.
namespace npuref::cli {

inline constexpr Option kFormatOption = {"--format", "npy|bin",
                                         "Of the files written; npy by default"};
[[nodiscard]] FileFormat format_of(const Arguments& arguments);

/// Guards a file that the command is about to write.
/// @throws Error if the command reads it, if a manifest lists it, or if it has content that
/// `is_own_content` does not recognise. `what` names that content, as in "a report".
void require_replaceable(const Arguments& arguments, const std::string& path, std::string_view what,
                         const std::function<bool(std::string_view content)>& is_own_content);

/// Outputs that are staged as files in `--out`, if it is given. `files` is for that directory.
[[nodiscard]] Outputs stage_outputs(const Call& call, const Arguments& arguments,
                                    io::StagedFiles& files);

void print_files(const std::vector<std::string>& paths, Console& console);
void print_error(std::string_view message, Console& console);

}  // namespace npuref::cli
