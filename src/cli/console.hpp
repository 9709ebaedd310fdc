#pragma once

#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

#include <npuref/oracle/progress.hpp>

namespace npuref::cli {

/// Results go to standard output; messages and progress to standard error.
class Console {
 public:
  Console(std::ostream& out, std::ostream& err, bool json);

  /// Whether standard output is to be one JSON object.
  [[nodiscard]] bool json() const { return json_; }
  /// Prints text as it is, adding the newline that a JSON object lacks.
  void print(std::string_view text);
  void message(std::string_view line);
  void flush();

  /// Draws a bar, if standard error is a terminal and the work has lasted long enough to need one.
  void show_progress(std::string_view label, std::int64_t done, std::int64_t total);
  [[nodiscard]] Progress progress(std::string label);

 private:
  void clear_bar();

  std::ostream& out_;
  std::ostream& err_;
  bool json_;
  bool is_terminal_;
  bool has_bar_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace npuref::cli
