#include "cli/interruption.hpp"

#include <atomic>
#include <cstdio>

namespace npuref::cli {
namespace {

std::atomic<int> pending_signal = 0;

}  // namespace

Interruption::Interruption() {
  struct sigaction action{};
  // If SIGCHLD was inherited as ignored, the system would discard the program's exit status.
  action.sa_handler = SIG_DFL;
  sigaction(SIGCHLD, &action, &previous_child_action_);
  action.sa_handler = [](int signal) { pending_signal = signal; };
  action.sa_flags = SA_RESTART;
  for (std::size_t index = 0; index < kSignals.size(); ++index) {
    sigaction(kSignals[index], nullptr, &previous_actions_[index]);
    // One that is ignored, as under nohup, stays so.
    if (previous_actions_[index].sa_handler != SIG_IGN)
      sigaction(kSignals[index], &action, nullptr);
  }
}

Interruption::~Interruption() {
  sigaction(SIGCHLD, &previous_child_action_, nullptr);
  for (std::size_t index = 0; index < kSignals.size(); ++index) {
    sigaction(kSignals[index], &previous_actions_[index], nullptr);
  }
  if (const int signal = pending_signal.exchange(0); signal != 0) {
    std::fflush(stdout);
    std::raise(signal);
  }
}

bool Interruption::is_pending() { return pending_signal != 0; }

}  // namespace npuref::cli
