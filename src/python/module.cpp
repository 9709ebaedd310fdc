#include <iostream>

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <npuref/runtime.hpp>

#include "cli/cli.hpp"
#include "python/bindings.hpp"
#include "python/interpreter.hpp"
#include "python/tensors.hpp"

namespace npuref::python {
namespace {

/// The words are bytes, since a file's name need not be UTF-8.
int run_command(const std::vector<nb::bytes>& arguments) {
  std::vector<std::string> words;
  words.reserve(arguments.size());
  for (const nb::bytes& word : arguments) words.emplace_back(word.c_str(), word.size());
  const nb::gil_scoped_release released;
  return cli::main(words, std::cout, std::cerr);
}

std::int64_t usable_threads() {
  std::int64_t threads = 0;
  compute([&] { threads = thread_count(); });
  return threads;
}

}  // namespace

NB_MODULE(_core, module) {
  // A daemon thread may rightly still hold a call when Python exits.
  nb::set_leak_warnings(false);
  import_numpy();
  bind_errors(module);
  bind_operators(module);
  bind_calls(module);
  bind_cases(module);
  module.def("version", version);
  module.def("active_isa", active_isa);
  module.def("thread_count", usable_threads);
  module.def("limit_threads", limit_threads);
  module.def("run_command", run_command);
}

}  // namespace npuref::python
