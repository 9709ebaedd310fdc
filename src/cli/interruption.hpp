#pragma once

#include <array>
#include <csignal>

namespace npuref::cli {

/// Defers the signals that terminate a process on request, and delivers one on destruction.
///
/// A kernel's program has its own session, which those signals do not reach. This leaves time to
/// kill it, remove its files and report the finished cases.
class Interruption {
 public:
  Interruption();
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  [[nodiscard]] static bool is_pending();

 private:
  static constexpr std::array kSignals = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT,
                                          SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
  std::array<struct sigaction, kSignals.size()> previous_actions_{};
  struct sigaction previous_child_action_{};
};

}  // namespace npuref::cli
