// Lets peers/cpp_face.py time the C++ API on the peers' own arrays, turn by turn with them. It
// holds one call at a time. An error ends the process with its message.

#include <memory>

#include "benchmarks/operands.hpp"
#include "benchmarks/streaming_loop.hpp"

namespace {

using namespace npuref;

std::unique_ptr<Call> pending;
std::unique_ptr<bench::Operands> on;

template <class Body>
double seconds_of(std::int64_t repeats, const Body& body) {
  return bench::seconds([&] {
    for (std::int64_t turn = 0; turn < repeats; ++turn) body();
  });
}

}  // namespace

extern "C" {

void begin_call(const char* op) {
  on.reset();
  pending = std::make_unique<Call>(op);
}

void set_input(const char* name, const void* data, const char* dtype, const char* shape) {
  pending->set_input(name, TensorView(data, parse_dtype(dtype), parse_shape(shape)));
}

void set_attribute(const char* name, const char* value) { pending->set_attribute(name, value); }

void run_and_check() { on = std::make_unique<bench::Operands>(*pending); }

double time_run(std::int64_t repeats) {
  return seconds_of(repeats, [] { run(on->call, on->outputs); });
}

double time_streaming_loop(std::int64_t repeats) {
  return seconds_of(repeats, [] { bench::stream_through(on->read, on->written); });
}

}  // extern "C"
