#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace npuref::cli {

/// The `npuref` command. `words` follow the program's name. It gives the exit status, and throws
/// nothing.
int main(const std::vector<std::string>& words, std::ostream& out, std::ostream& err,
         const std::string& program = "npuref");

}  // namespace npuref::cli
