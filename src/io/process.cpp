#include "io/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <system_error>
#include <thread>

#include "core/fail.hpp"
#include "io/files/mapped_file.hpp"

namespace npuref::io {
namespace {

using Clock = std::chrono::steady_clock;
using TerminationReason = ProcessResult::TerminationReason;

constexpr std::size_t kMaxOutputBytes = std::size_t{16} << 10;
constexpr std::chrono::microseconds kMinPollInterval{50};
constexpr std::chrono::milliseconds kMaxPollInterval{20};

struct PipeEnds {
  Descriptor reader;
  Descriptor writer;
};

PipeEnds open_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    fail("cannot create a pipe: {}; use fewer jobs", std::generic_category().message(errno));
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::vector<std::string> merge_environment(const std::map<std::string, std::string>& added) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!added.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : added) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> make_pointer_array(const std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1, nullptr);
  std::ranges::transform(texts, pointers.begin(),
                         [](const std::string& text) { return const_cast<char*>(text.c_str()); });
  return pointers;
}

/// A process in a session of its own, with default signal dispositions and no blocked signal.
///
/// Without a controlling terminal, opening /dev/tty fails at once. In a background process group of
/// this session, changing the terminal's settings would stop the process until its timeout.
class Session {
 public:
  /// A descriptor of -1 stands for /dev/null. `output` takes standard output and standard error.
  Session(const std::vector<std::string>& arguments, const std::vector<std::string>& environment,
          int input, int output) {
    const std::vector<char*> argv = make_pointer_array(arguments);
    const std::vector<char*> envp = make_pointer_array(environment);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    // The duplicates come first: if this process has closed a standard stream, a pipe has its
    // number.
    const std::array sources = {input, output, output};
    for (int target = 0; target < 3; ++target) {
      if (sources[target] >= 0) posix_spawn_file_actions_adddup2(&actions, sources[target], target);
    }
    for (int target = 0; target < 3; ++target) {
      if (sources[target] < 0) {
        posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
      }
    }
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    const int error = posix_spawn(&pid_, argv[0], &actions, &attributes, argv.data(), envp.data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
      fail("{} could not be started: {}", arguments[0], std::generic_category().message(error));
    }
  }
  ~Session() {
    if (pid_ != 0) kill_and_reap();
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  [[nodiscard]] pid_t get_pid() const { return pid_; }

  /// The process stays unreaped, so that its id cannot be reused before `kill_and_reap`.
  [[nodiscard]] bool has_terminated() const {
    siginfo_t info{};
    return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
  }

  void kill_group() const { kill(-pid_, SIGKILL); }

  /// Returns the process's wait status, or -1 if that is lost.
  int kill_and_reap() {
    kill_group();
    int status = -1;
    while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
    }
    pid_ = 0;
    return status;
  }

 private:
  pid_t pid_ = 0;
};

/// Collects the last `kMaxOutputBytes` that come through a pipe.
struct OutputCollector {
  Descriptor pipe;
  std::string text = {};
  bool is_open = true;

  /// Waits up to `timeout`. Returns whether anything was read.
  bool read_chunk(std::chrono::milliseconds timeout) {
    pollfd request{.fd = pipe.get(), .events = POLLIN};
    if (!is_open || poll(&request, 1, static_cast<int>(timeout.count())) <= 0) return false;
    std::array<char, kMaxOutputBytes> chunk;
    const ssize_t byte_count = read(pipe.get(), chunk.data(), chunk.size());
    is_open = byte_count > 0 || (byte_count < 0 && errno == EINTR);
    if (byte_count <= 0) return false;
    text.append(chunk.data(), byte_count);
    text.erase(0, text.size() - std::min(text.size(), kMaxOutputBytes));
    return true;
  }
};

TerminationReason wait_for_termination(const Session& child, const ProcessRequest& request,
                                       OutputCollector& output) {
  const Clock::time_point start = Clock::now();
  std::chrono::microseconds interval = kMinPollInterval;
  while (true) {
    if (request.interrupted && request.interrupted()) return TerminationReason::interrupted;
    if (child.has_terminated()) return TerminationReason::exited;
    if (std::chrono::duration<double>(Clock::now() - start).count() > request.timeout_seconds) {
      return TerminationReason::timed_out;
    }
    if (output.is_open) {
      output.read_chunk(kMaxPollInterval);
    } else {
      // The pipe usually closes a moment before the process can be reaped.
      std::this_thread::sleep_for(interval);
      interval = std::min<std::chrono::microseconds>(interval * 2, kMaxPollInterval);
    }
  }
}

}  // namespace

ProcessResult run_process(const ProcessRequest& request) {
  PipeEnds output_pipe = open_pipe();
  Session child(request.arguments, merge_environment(request.environment), /*input=*/-1,
                output_pipe.writer.get());
  output_pipe.writer = Descriptor();
  // If this process dies without unwinding, as by SIGKILL, the watchdog reads end of file.
  const PipeEnds watchdog_pipe = open_pipe();
  Session watchdog(
      {"/bin/sh", "-c", fmt::format("read line; kill -s KILL -- -{}", child.get_pid())},
      /*environment=*/{}, watchdog_pipe.reader.get(), /*output=*/-1);

  OutputCollector output{std::move(output_pipe.reader)};
  ProcessResult result{.termination = wait_for_termination(child, request, output)};
  child.kill_group();
  watchdog.kill_and_reap();
  const int status = child.kill_and_reap();
  // Enough to empty the pipe, but bounded: a daemon that it started may write indefinitely.
  constexpr int kMaxFinalReads = 64;
  for (int read_count = 0; read_count < kMaxFinalReads && output.read_chunk({}); ++read_count) {
  }
  result.output = std::move(output.text);
  if (result.termination != TerminationReason::exited) return result;
  if (status == -1) fail("the exit status of a program was lost; do not ignore SIGCHLD");
  if (WIFSIGNALED(status)) result.termination = TerminationReason::signalled;
  result.code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
  return result;
}

}  // namespace npuref::io
