#include <csignal>
#include <iostream>

#include "cli/cli.hpp"

int main(int argc, char** argv) {
  // A file past the size limit is then an error to report, not the end of the process.
  std::signal(SIGXFSZ, SIG_IGN);
  return npuref::cli::main({argv + 1, argv + argc}, std::cout, std::cerr, argv[0]);
}
