#include "support/command_fixture.hpp"

namespace npuref {

using test::CommandFixture;

TEST_CASE_METHOD(CommandFixture, "sim --dry-run checks a problem that no memory could hold") {
  REQUIRE(npuref("sim matrix_diag --dtype f32 --shape 1024,4096 --dry-run --json") == 0);
  CHECK(json()["findings"].empty());
  const io::Json cores = json()["cores"];
  std::int64_t written_bytes = 0;
  for (const io::Json& core : cores) written_bytes += core["written_bytes"].get<std::int64_t>();
  CHECK(written_bytes == std::int64_t{4} << 34);
}

TEST_CASE_METHOD(CommandFixture, "sim --dry-run checks the user's tiling") {
  const std::string problem = " deep_norm --dtype f16 --shape 100000,4096";
  REQUIRE(npuref("plan" + problem + " --json") == 0);
  io::Json tiling = json();
  tiling["fields"]["l_firstdim_per_core"] = tiling["fields"]["l_firstdim_per_core"].get<int>() - 1;
  directory.write("short.json", tiling.dump());
  CHECK(npuref("sim" + problem + " --dry-run --tiling @short.json") == 1);
  CHECK_THAT(out, ContainsSubstring("unwritten_output"));
}

TEST_CASE_METHOD(CommandFixture, "sim --dry-run rejects what needs data") {
  const auto [arguments, message] = GENERATE(table<std::string, std::string>({
      {"dynamic_scatter --shape 100,4 --attr voxels=9", "addresses depend on the data"},
      {"histc --shape 100 --soc 950 --attr bins=1000000", "addresses depend on the data"},
      {"histc --shape 100 --out @results", "--out concerns tensor data"},
      {"histc --shape 100 --seed 1", "--seed concerns tensor data"},
  }));
  CHECK(npuref("sim " + arguments + " --dry-run") == 2);
  CHECK_THAT(err, ContainsSubstring(message));
}

}  // namespace npuref
