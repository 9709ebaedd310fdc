// Runs every operator and checks it, as a user of the package would, and prints a digest of the
// bytes. However the package was built and whatever flags this file gets, it prints the same.

#include <cstdint>
#include <cstdio>
#include <vector>

#include <npuref/npuref.hpp>

namespace {

std::uint64_t digest(const npuref::Outputs& outputs) {
  std::uint64_t hash = 0;
  for (const auto& [name, tensor] : npuref::named_tensors(outputs)) {
    for (std::int64_t at = 0; at < tensor.bytes(); ++at) {
      hash = hash * 1099511628211U + static_cast<std::uint64_t>(tensor.data()[at]);
    }
  }
  return hash;
}

bool runs_and_checks(const npuref::Call& call) {
  const npuref::Outputs outputs = npuref::run(call);
  std::printf("%s %llx %llx\n", std::string(call.op().name).c_str(),
              static_cast<unsigned long long>(digest(outputs)),
              static_cast<unsigned long long>(digest(npuref::golden(call))));
  return npuref::check(call, outputs).passed;
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape): an exception fails the test
  // Subnormals, which -ffast-math has the processor flush.
  const std::vector<float> tiny = {1e-40F, 3e-40F, 8e-40F};
  bool passed =
      runs_and_checks(npuref::DeepNormArgs{.x = tiny, .gx = tiny, .beta = tiny, .gamma = tiny});
  for (const npuref::OperatorInfo* op : npuref::operators()) {
    if (op->planner_only) continue;
    npuref::Problem problem{.shape = {130, 77}};
    if (op->name.starts_with("dynamic_scatter")) problem.attributes["voxels"] = 20;
    passed = runs_and_checks(npuref::generate(npuref::describe(op->name, problem))) && passed;
  }
  return passed ? 0 : 1;
}
