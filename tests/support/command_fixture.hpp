#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "cli/cli.hpp"
#include "io/json.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace npuref::test {

/// Runs the command in this process, on files in a temporary directory.
struct CommandFixture {
  TemporaryDirectory directory;
  std::string out;
  std::string err;

  /// Returns the exit status. In `line`, "@" stands for the directory and "''" for an empty word.
  int npuref(const std::string& line) {
    std::vector<std::string> words;
    std::istringstream stream(line);
    for (std::string word; stream >> word;) {
      if (const auto at = word.find('@'); at != std::string::npos) {
        word.replace(at, 1, directory / "");
      }
      words.push_back(word == "''" ? "" : word);
    }
    std::ostringstream printed;
    std::ostringstream messages;
    const int status = cli::main(words, printed, messages);
    out = printed.str();
    err = messages.str();
    UNSCOPED_INFO(line << "\n" << out << err);
    return status;
  }
  [[nodiscard]] io::Json json() const { return io::Json::parse(out); }
};

}  // namespace npuref::test
