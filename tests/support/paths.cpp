#include "support/paths.hpp"

namespace npuref::test {

std::string get_command_path() { return NPUREF_COMMAND; }

std::string get_test_data_path(const std::string& relative_path) {
  return NPUREF_TESTS_DIR "/" + relative_path;
}

}  // namespace npuref::test
