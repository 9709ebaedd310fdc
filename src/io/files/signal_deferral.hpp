#pragma once

namespace npuref::io {

/// Defers the signals that would terminate the process, and raises one that arrived when the last
/// instance is destroyed. A signal that the program ignores or handles is left alone.
///
/// A signal mask would not do: any other thread, such as a oneTBB worker, could take the signal.
class SignalDeferral {
 public:
  SignalDeferral();
  ~SignalDeferral();
  SignalDeferral(const SignalDeferral&) = delete;
  SignalDeferral& operator=(const SignalDeferral&) = delete;

  /// @throws Error if a signal is pending, so that unwinding cleans up before it is raised.
  static void throw_if_pending();
};

}  // namespace npuref::io
