#include "huge/engines.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>

#include <npuref/error.hpp>
#include <npuref/oracle/check.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/simulate.hpp>
#include <npuref/tiling/plan.hpp>

#include "core/arithmetic.hpp"
#include "support/catch.hpp"

namespace npuref::test {
namespace {

bool has_working_plan(const Call& call) try {
  return !plan(call).hazard;
} catch (const NoPlanError&) {
  return false;
}

void spoil(const Outputs& outputs) {
  for (std::size_t index = 0; index < outputs.op().outputs.size(); ++index) {
    const Tensor& output = outputs[index];
    if (output.present()) std::memset(output.data(), 0x5A, output.bytes());
  }
}

void expect_check_to_see_the_last_element(const Call& call, const Outputs& outputs) {
  CHECK(check(call, outputs).passed);
  const NamedTensors named = named_tensors(outputs);
  const auto& [name, largest] =
      *std::ranges::max_element(named, {}, [](const auto& entry) { return entry.second.bytes(); });
  outputs[name].data()[largest.bytes() - 1] ^= std::byte{0x40};
  CHECK_FALSE(check(call, {{name, largest}}, {.diagnose = false}).passed);
}

}  // namespace

Tensor periodic(const TensorView& period, const Shape& shape) {
  REQUIRE(period.bytes() % sysconf(_SC_PAGESIZE) == 0);
  const std::shared_ptr<std::FILE> file(std::tmpfile(), [](std::FILE* open) { std::fclose(open); });
  const int descriptor = fileno(file.get());
  REQUIRE(write(descriptor, period.data(), period.bytes()) == period.bytes());

  const std::int64_t bytes = align_up(TensorSpec{period.dtype(), shape}.bytes(), period.bytes());
  void* start = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(start != MAP_FAILED);
  for (std::int64_t offset = 0; offset < bytes; offset += period.bytes()) {
    void* place = static_cast<std::byte*>(start) + offset;
    if (mmap(place, period.bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
             descriptor, 0) != place) {
      FAIL("the period could not be mapped again");
    }
  }
  return {{start, period.dtype(), shape},
          {start, [bytes](void* mapped) { munmap(mapped, bytes); }}};
}

bool repeats(const TensorView& tensor, std::int64_t period_elements) {
  const std::int64_t period_bytes = period_elements * size_bytes(tensor.dtype());
  return std::memcmp(tensor.data(), tensor.data() + period_bytes, tensor.bytes() - period_bytes) ==
         0;
}

void verify_each_engine(const Call& call, const std::function<void(const Outputs&)>& verify) {
  Outputs outputs(call.op());
  {
    INFO("run");
    run(call, outputs);
    verify(outputs);
    expect_check_to_see_the_last_element(call, outputs);
  }
  {
    INFO("golden");
    spoil(outputs);
    golden(call, outputs);
    verify(outputs);
  }
  if (!has_working_plan(call)) {
    WARN("the device has no plan that works, so the call is not simulated");
    return;
  }
  spoil(outputs);
  const sim::Report report = simulate(call, outputs);
  INFO("sim: " << to_text(report));
  REQUIRE_FALSE(report.has_fault());
  verify(outputs);
}

}  // namespace npuref::test
