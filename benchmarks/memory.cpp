#include "benchmarks/memory.hpp"

#include <malloc.h>

#include <fstream>
#include <future>
#include <string>

#include <oneapi/tbb/global_control.h>

namespace npuref::bench {
namespace {

double peak_resident_mib() {
  std::ifstream status("/proc/self/status");
  double kib = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kib;
  }
  return kib / 1024;
}

}  // namespace

// malloc_trim leaves the top of every heap but the first.
void prepare_to_measure_memory() { mallopt(M_ARENA_MAX, 1); }

double peak_growth_mib(const Work& work) {
  tbb::task_scheduler_handle workers(tbb::attach{});
  tbb::finalize(workers);
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";  // Lowers the peak to what is resident now.
  const double before_mib = peak_resident_mib();
  std::async(std::launch::async, work).get();
  return peak_resident_mib() - before_mib;
}

}  // namespace npuref::bench
