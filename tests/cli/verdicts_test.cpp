// The results of `npuref check` that depend on how its files are read.
#include <filesystem>
#include <string>

#include "support/command_fixture.hpp"

namespace npuref {

using test::CommandFixture;

TEST_CASE_METHOD(CommandFixture, "a raw output that lacks a voxel is a mismatch") {
  const std::string golden = "golden dynamic_scatter --dtype f32 --shape 200,4 --attr voxels=30";
  REQUIRE(npuref(golden + " --format bin --out @case") == 0);
  std::filesystem::copy_file(directory / "case/golden/voxel_feats.bin", directory / "feats.bin");
  const std::string check = "check @case --got voxel_feats=@feats.bin --json";
  CHECK(npuref(check) == 0);

  std::filesystem::resize_file(directory / "feats.bin", sizeof(float) * 4 * 29);
  CHECK(npuref(check) == 1);
  CHECK(json()["verdict"] == "fail");
  CHECK(json()["diagnosis"][0]["cause"] == "wrong_shape");
  CHECK_THAT(out, ContainsSubstring("29 voxels, but the inputs give 30"));

  // No voxel count gives this size.
  std::filesystem::resize_file(directory / "feats.bin", sizeof(float) * 115);
  CHECK(npuref(check) == 2);
}

}  // namespace npuref
