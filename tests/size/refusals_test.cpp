#include <unistd.h>

#include <filesystem>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <npuref/run.hpp>

#include "io/files/npy.hpp"
#include "io/files/staged_files.hpp"
#include "io/process.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"
#include "testing/external/work_directory.hpp"

namespace npuref::test {
namespace {

std::int64_t physical_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

/// Runs the command in a folder, with 1 GiB of address space. It must refuse, and write nothing.
std::string refusal_of(const std::string& arguments, const io::WorkDirectory& folder) {
  const std::string script =
      fmt::format(R"(cd "$1" && ulimit -v 1048576 && exec "$0" {} --threads 1)", arguments);
  const io::ProcessResult result = io::run_process(
      {.arguments = {"/bin/sh", "-c", script, test::get_command_path(), folder.path()},
       .timeout_seconds = 300});
  CAPTURE(result.output);
  CHECK(result.termination == io::ProcessResult::TerminationReason::exited);
  CHECK(result.code == 2);
  CHECK_FALSE(std::filesystem::exists(folder.path() / "out"));
  return result.output;
}

TEST_CASE("a problem that memory cannot hold is refused before it is begun") {
  const auto [arguments, message] = GENERATE(table<std::string, std::string>({
      // The count of elements, or of bytes, overflows.
      {"run deep_norm --dtype f32 --shape 4294967296,4294967296 --out out", "elements"},
      {"run histc --dtype i64 --shape 2305843009213693952 --out out", "elements"},
      {"run histc --dtype i8 --shape 99999999999999999999 --out out", "99999999999999999999"},
      {"run matrix_diag --dtype u8 --shape 4294967296 --out out", "elements"},
      // One tensor is too large.
      {"golden histc --dtype f32 --shape 1000000000 --out out", "4000000000 bytes"},
      {"sim matrix_diag --dtype u8 --shape 100000", "10000100000 bytes"},
      {"sim histc --dtype f32 --shape 10 --attr bins=1000000000", "4000000040 bytes"},
      // Each would fit, and all do not: three inputs of 400 MB, then two and an output.
      {"golden deep_norm_grad --dtype f32 --shape 100000,1000 --out out", "1200804000 bytes"},
      {"sim deep_norm --dtype f32 --shape 100000,1000", "1200808000 bytes"},
  }));
  CAPTURE(arguments);
  CHECK_THAT(refusal_of(arguments, io::WorkDirectory()), ContainsSubstring(message));
}

TEST_CASE("outputs that would each fit, but not together, are refused") {
  const TensorSpec most{DType::u8, {physical_bytes() / 4 * 3}};
  const Call call("deep_norm_grad");
  Outputs outputs(call.op());
  CHECK_THROWS_WITH(outputs.bind(call, {most, most}),
                    ContainsSubstring(fmt::format("{} bytes", 2 * most.bytes())));
  CHECK_FALSE(outputs[0].present());
}

TEST_CASE("memory that the process already holds counts against a new tensor") {
  const std::vector<char> held(std::size_t{64} << 20, 1);
  CHECK_THROWS_WITH(Tensor(DType::u8, {physical_bytes() - std::ssize(held) / 2}),
                    ContainsSubstring("may use only"));
}

TEST_CASE("a file that holds less than its header claims is refused") {
  const std::string command =
      GENERATE("run matrix_diag --in x=x.npy --out out", "golden histc --in x=x.npy --out out",
               "compare x.npy x.npy");
  const std::int64_t elements =
      GENERATE(std::int64_t{17}, std::int64_t{1} << 29, std::int64_t{1} << 58);
  CAPTURE(command, elements);
  const io::WorkDirectory folder;
  io::write_text(folder.path() / "x.npy",
                 io::npy_header({DType::f32, {elements}}) + std::string(64, '\0'));
  CHECK_THAT(refusal_of(command, folder),
             ContainsSubstring("x.npy") && ContainsSubstring(std::to_string(4 * elements)));
}

TEST_CASE("more threads than the address space holds are reduced, not fatal") {
  const io::ProcessResult result = io::run_process(
      {.arguments =
           {"/bin/sh", "-c",
            R"(ulimit -v 524288 && exec "$0" sim deep_norm --shape 2048,1024 --dtype f32 --threads 1024)",
            test::get_command_path()},
       .timeout_seconds = 300});
  CAPTURE(result.output);
  CHECK(result.termination == io::ProcessResult::TerminationReason::exited);
  CHECK(result.code == 0);
}

}  // namespace
}  // namespace npuref::test
