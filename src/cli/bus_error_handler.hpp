#pragma once

#include <csignal>

#include "cli/console.hpp"

namespace npuref::cli {

/// While it exists, a fault in a mapped input that was truncated is reported as an error, with
/// status 2. The process exits at once, which loses nothing: staged outputs have no names yet.
class BusErrorHandler {
 public:
  explicit BusErrorHandler(Console& console);
  ~BusErrorHandler();
  BusErrorHandler(const BusErrorHandler&) = delete;
  BusErrorHandler& operator=(const BusErrorHandler&) = delete;

 private:
  struct sigaction previous_action_{};
};

}  // namespace npuref::cli
