#include "cli/console.hpp"

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <utility>

#include <fmt/format.h>

namespace npuref::cli {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

Console::Console(std::ostream& out, std::ostream& err, bool json)
    : out_(out),
      err_(err),
      json_(json),
      is_terminal_(&err == &std::cerr && isatty(STDERR_FILENO) != 0),
      next_draw_(steady_clock::now() + milliseconds(300)) {}

void Console::print(std::string_view text) {
  clear_bar();
  out_ << text << (text.empty() || text.ends_with('\n') ? "" : "\n");
}

void Console::message(std::string_view line) {
  clear_bar();
  err_ << "npuref: " << line << '\n';
}

void Console::flush() {
  out_.flush();
  err_.flush();
}

void Console::show_progress(std::string_view label, std::int64_t done, std::int64_t total) {
  if (!is_terminal_ || total <= 0 || steady_clock::now() < next_draw_) return;
  next_draw_ = steady_clock::now() + milliseconds(100);
  constexpr int kWidth = 30;
  const double fraction =
      std::clamp(static_cast<double>(done) / static_cast<double>(total), 0.0, 1.0);
  err_ << fmt::format("\r\033[K[{:<{}}] {:3.0f} %  {}",
                      std::string(static_cast<std::size_t>(fraction * kWidth), '#'), kWidth,
                      100 * fraction, label)
       << std::flush;
  has_bar_ = true;
}

Progress Console::progress(std::string label) {
  if (!is_terminal_) return {};
  return [this, label = std::move(label)](std::int64_t done, std::int64_t total) {
    show_progress(label, done, total);
  };
}

void Console::clear_bar() {
  if (std::exchange(has_bar_, false)) err_ << "\r\033[K" << std::flush;
}

}  // namespace npuref::cli
