// An input is a `Header`, then either a record in any form that users give, or `Edit`s to the
// planner's. Edits get past the checks between fields, which changes to a text seldom do.
#include <cstring>
#include <set>

#include <npuref/io/reports.hpp>
#include <npuref/oracle/check.hpp>
#include <npuref/simulate.hpp>
#include <npuref/tiling/read.hpp>

#include "fuzz/target.hpp"
#include "sim/problems.hpp"
#include "support/tensors.hpp"

namespace npuref::fuzz {
namespace {

/// A zero leaves each value as the problem has it.
struct Header {
  std::uint8_t problem;
  std::uint8_t has_edits;
  std::uint8_t key_of_problem;  ///< Whose tiling key goes with the record.
  std::uint8_t block_dim;
  std::uint8_t planned_cores;  ///< The device that the edited record was planned for.
  std::uint8_t planned_ub_kib;
};

struct Edit {
  enum Kind : std::uint8_t { add, assign, power_of_two, multiply, kinds };

  std::uint8_t field;
  std::uint8_t kind;
  std::int16_t operand;
};

struct Fixture {
  test::Sample sample;
  Outputs expected;
};

/// A small problem for each operator, SoC and strategy that a few draws reach.
std::vector<Fixture> draw_fixtures() {
  std::vector<Fixture> all;
  for (const OperatorInfo* op : test::simulated_operators()) {
    test::Sampler sampler(*op, 1 << 11);
    std::set<std::string> seen;
    for (int draw = 0; draw < 150; ++draw) {
      test::Sample sample = sampler.next();
      const std::string kind = sample.call.platform().name + sample.planned.strategy;
      if (sample.planned.hazard || !seen.insert(kind).second) continue;
      sample.call = test::with_guarded_inputs(sample.call);
      all.push_back({sample, run(sample.call)});
    }
  }
  return all;
}

const std::vector<Fixture>& fixtures() {
  static const std::vector<Fixture> all = draw_fixtures();
  return all;
}

const Fixture& fixture(std::uint8_t number) { return fixtures()[number % fixtures().size()]; }

template <class T>
T take(std::string_view& input) {
  T value{};
  input.remove_prefix(input.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

std::string raw_bytes(const Tiling& tiling) {
  return {reinterpret_cast<const char*>(tiling.bytes().data()), tiling.bytes().size()};
}

std::uint64_t edited(std::uint64_t value, const Edit& edit) {
  const auto operand = static_cast<std::uint64_t>(edit.operand);
  switch (edit.kind % Edit::kinds) {
    case Edit::add:
      return value + operand;
    case Edit::assign:
      return operand;
    case Edit::power_of_two:
      return (std::uint64_t{1} << operand % 64) + static_cast<std::uint64_t>(edit.operand / 256);
    default:
      return value * operand;
  }
}

Tiling edited_record(Call call, const Header& header, std::string_view edits) {
  Platform platform = call.platform();
  if (header.planned_cores != 0) platform.cores = header.planned_cores;
  if (header.planned_ub_kib != 0) platform.ub_bytes = std::int64_t{header.planned_ub_kib} << 10;
  Tiling tiling = plan(call.set_platform(platform)).tiling;
  while (!edits.empty() && !tiling.layout().empty()) {
    const auto edit = take<Edit>(edits);
    const FieldInfo& field = tiling.layout()[edit.field % tiling.layout().size()];
    std::uint64_t value = edited(tiling.get(field.name), edit);
    if (size_bytes(field.type) < 8) value &= field.type == DType::boolean ? 1 : 0xFFFFFFFF;
    tiling.set(field.name, static_cast<std::int64_t>(value));
  }
  return tiling;
}

Tiling record_in(const Call& call, const Header& header, std::string_view body) {
  TilingOverrides beside;
  if (header.key_of_problem != 0) {
    beside.tiling_key = fixture(header.key_of_problem).sample.planned.tiling.tiling_key;
  }
  if (header.block_dim != 0) beside.block_dim = header.block_dim;
  if (header.has_edits % 2 == 0) return parse_tiling(call, body, beside);
  Tiling tiling = edited_record(call, header, body);
  if (header.key_of_problem != 0) tiling.tiling_key = beside.tiling_key;
  if (header.block_dim != 0) tiling.block_dim = beside.block_dim;
  return tiling;
}

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (std::size_t number = 0; number < fixtures().size(); ++number) {
    const auto& [call, planned, label] = fixtures()[number].sample;
    std::string header(sizeof(Header), '\0');
    header[offsetof(Header, problem)] = static_cast<char>(number);
    inputs.push_back(header + to_json(call, planned));
    inputs.push_back(header + planned.tiling.words());
    inputs.push_back(header + raw_bytes(planned.tiling));
    header[offsetof(Header, has_edits)] = 1;
    inputs.push_back(header + std::string(2 * sizeof(Edit), '\0'));
  }
  return inputs;
}

void feed(std::string_view input) {
  const auto header = take<Header>(input);
  const auto& [sample, expected] = fixture(header.problem);
  const Tiling tiling = record_in(sample.call, header, input);
  Outputs got = test::guarded_outputs(sample.call);
  const sim::Report report = simulate(sample.call, tiling, got);
  require(!to_text(report).empty(), "a report can be printed");
  // Another sound record may add floats in another order, so it need not give `run`'s bits.
  require(report.has_fault() || test::same_bits(got, expected) ||
              must_succeed([&] { return check(sample.call, got).passed; }),
          "a record without a fault gives the right outputs: " + sample.label);
}

}  // namespace

Target record_target() { return {"record", &seeds, &feed}; }

}  // namespace npuref::fuzz
