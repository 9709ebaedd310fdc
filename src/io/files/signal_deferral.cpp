#include "io/files/signal_deferral.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

#include "core/fail.hpp"

namespace npuref::io {
namespace {

constexpr std::array kTerminatingSignals = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
                                            SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};

std::mutex deferral_mutex;
int deferral_count = 0;
std::atomic<int> pending_signal = 0;

void defer_signal(int signal) { pending_signal = signal; }

void replace_handlers(void (*old_handler)(int), void (*new_handler)(int)) {
  for (const int signal : kTerminatingSignals) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != old_handler) continue;
    action.sa_handler = new_handler;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

SignalDeferral::SignalDeferral() {
  const std::scoped_lock lock(deferral_mutex);
  if (deferral_count++ == 0) replace_handlers(SIG_DFL, &defer_signal);
}

SignalDeferral::~SignalDeferral() {
  const std::scoped_lock lock(deferral_mutex);
  if (--deferral_count != 0) return;
  replace_handlers(&defer_signal, SIG_DFL);
  if (const int signal = pending_signal.exchange(0); signal != 0) kill(getpid(), signal);
}

void SignalDeferral::throw_if_pending() {
  if (const int signal = pending_signal; signal != 0) fail("interrupted by signal {}", signal);
}

}  // namespace npuref::io
