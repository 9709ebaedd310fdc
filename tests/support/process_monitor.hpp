#pragma once

#include <poll.h>
#include <unistd.h>

#include <array>

#include "support/catch.hpp"

namespace npuref::test {

/// Each new process inherits a pipe's writing end, which closes when the last one dies.
class ProcessMonitor {
 public:
  ProcessMonitor() { REQUIRE(pipe(ends_.data()) == 0); }
  ~ProcessMonitor() { close(ends_[0]); }
  ProcessMonitor(const ProcessMonitor&) = delete;
  ProcessMonitor& operator=(const ProcessMonitor&) = delete;

  bool wait_for_exit() {
    close(ends_[1]);
    pollfd closed{.fd = ends_[0], .events = POLLIN};
    return poll(&closed, 1, /*timeout=*/5000) == 1;
  }

 private:
  std::array<int, 2> ends_{};
};

}  // namespace npuref::test
