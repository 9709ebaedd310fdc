#include "cli/bus_error_handler.hpp"

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "cli/results.hpp"
#include "io/files/mapped_file.hpp"

namespace npuref::cli {
namespace {

std::atomic<Console*> bus_error_console = nullptr;

// The fault is synchronous and in a loop over tensor elements, so no lock of the allocator or of a
// stream is held, and ordinary code may run.
void handle_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const auto message = info->si_code > 0 ? io::describe_mapping_fault(info->si_addr) : std::nullopt;
  Console* console = bus_error_console;
  if (!message || console == nullptr) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    return;
  }
  static std::mutex report_mutex;  // Several threads may fault.
  const std::scoped_lock lock(report_mutex);
  print_error(*message, *console);
  console->flush();
  std::_Exit(static_cast<int>(Status::bad_input));
}

}  // namespace

BusErrorHandler::BusErrorHandler(Console& console) {
  bus_error_console = &console;
  struct sigaction action{};
  action.sa_sigaction = &handle_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, &previous_action_);
}

BusErrorHandler::~BusErrorHandler() {
  sigaction(SIGBUS, &previous_action_, nullptr);
  bus_error_console = nullptr;
}

}  // namespace npuref::cli
