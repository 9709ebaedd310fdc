#include "same_bits/checksums.hpp"

#include <fstream>
#include <map>

#include <fmt/format.h>

#include <npuref/cases/list.hpp>
#include <npuref/error.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/simulate.hpp>

#include "io/golden_directory/manifest.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"

#include "support/paths.hpp"

namespace npuref::test {
namespace {

std::string summary_of(const TensorView& tensor) {
  return tensor.present() ? to_string(tensor.spec()) + io::checksum_of(tensor) : "absent";
}

std::string checksum_of(const std::string& text) {
  return io::checksum_of({text.data(), DType::u8, {std::ssize(text)}});
}

std::string checksum_of(const Call& call) {
  std::string summaries;
  for (std::size_t index = 0; index < call.op().inputs.size(); ++index) {
    summaries += summary_of(call.input(index));
  }
  return checksum_of(summaries);
}

std::string checksum_of(const Outputs& outputs) {
  std::string summaries;
  for (std::size_t index = 0; index < outputs.op().outputs.size(); ++index) {
    summaries += summary_of(outputs[index]);
  }
  return checksum_of(summaries);
}

std::string run_checksum(const Call& call) {
  Outputs outputs = guarded_outputs(call);
  run(call, outputs);
  return checksum_of(outputs);
}

std::string sim_checksum(const Call& call) try {
  Outputs outputs = guarded_outputs(call);
  return simulate(call, outputs).has_fault() ? "fault" : checksum_of(outputs);
} catch (const NoPlanError&) {
  return "no-plan";
}

// The unrounded results are included, as rounding would hide most changes to a float64 sum.
std::string golden_checksum(const Call& call) {
  Outputs outputs = guarded_outputs(call);
  Outputs unrounded = guarded_outputs(call);
  golden(call, outputs, {.unrounded = &unrounded});
  return checksum_of(checksum_of(outputs) + checksum_of(unrounded));
}

std::string checksum_line(const Case& entry) {
  const Call call = with_guarded_inputs(generate(describe(entry.op, entry.problem), entry.inputs));
  return fmt::format("{} {} {} {} {}", entry.name, checksum_of(call), run_checksum(call),
                     sim_checksum(call), golden_checksum(call));
}

}  // namespace

std::vector<PinnedCase> pinned_cases(std::string_view list) {
  const std::string stem = get_test_data_path(fmt::format("same_bits/{}", list));
  std::map<std::string, std::string> lines;
  std::ifstream file(stem + ".checksums");
  for (std::string line; std::getline(file, line);) lines[line.substr(0, line.find(' '))] = line;

  std::vector<PinnedCase> cases;
  for (const Case& entry : read_case_list(stem + ".jsonl")) {
    cases.push_back({entry, lines[entry.name]});
  }
  return cases;
}

std::string differences(const std::vector<PinnedCase>& cases) {
  std::string messages;
  for (const auto& [entry, pinned] : cases) {
    if (const std::string line = checksum_line(entry); line != pinned) {
      messages += fmt::format("pinned:   {}\ncomputed: {}\n", pinned, line);
    }
  }
  return messages;
}

void expect_pinned_bits(const std::vector<PinnedCase>& cases) {
  const std::string messages = differences(cases);
  fmt::print(stderr, "{}", messages);  // Catch2 would wrap the lines.
  INFO("each line above has a case's name, then the checksums of its inputs, run, sim and golden");
  CHECK(messages.empty());
}

}  // namespace npuref::test
