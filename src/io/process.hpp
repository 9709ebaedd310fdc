#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace npuref::io {

struct ProcessRequest {
  std::vector<std::string> arguments;  ///< The program's path first.
  /// Added to this process's own environment.
  std::map<std::string, std::string> environment = {};
  double timeout_seconds = 0;
  /// Polled several times a second; true kills the process.
  std::function<bool()> interrupted = {};
};

struct ProcessResult {
  enum class TerminationReason : std::uint8_t { exited, signalled, timed_out, interrupted };

  TerminationReason termination = TerminationReason::exited;
  int code = 0;  ///< The exit status, or the signal.
  /// The last few kilobytes of its standard output and error.
  std::string output = {};
};

/// Runs a program with no input, no terminal and default signal handling, in a session of its own.
/// Its process group is killed when it terminates, and when this process does, even by SIGKILL.
/// @throws Error if it cannot be started.
[[nodiscard]] ProcessResult run_process(const ProcessRequest& request);

}  // namespace npuref::io
