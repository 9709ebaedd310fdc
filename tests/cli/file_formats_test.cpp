// Which files the commands read, and which they replace.
#include <filesystem>

#include <npuref/io/tensor_file.hpp>

#include "core/format.hpp"
#include "support/command_fixture.hpp"
#include "support/paths.hpp"

namespace npuref {

using namespace test;

TEST_CASE_METHOD(CommandFixture, "the golden directories of 0.1.0 pass their own goldens") {
  std::filesystem::copy(get_test_data_path("stored_data/0.1.0"), directory / "stored",
                        std::filesystem::copy_options::recursive);
  for (const auto& entry : std::filesystem::directory_iterator(directory / "stored")) {
    if (!entry.is_directory()) continue;
    const std::string path = "@stored/" + entry.path().filename().string();
    std::string line = "check " + path;
    for (const std::filesystem::path& file :
         std::filesystem::directory_iterator(entry.path() / "golden")) {
      line += fmt::format(" --got {}={}/golden/{}", file.stem().string(), path,
                          file.filename().string());
    }
    CHECK(npuref(line) == 0);
  }
}

TEST_CASE_METHOD(CommandFixture, "what a forward pass saved may be flat as an input") {
  const auto [op, shape, input] = GENERATE(table<std::string, std::string, std::string>({
      {"deep_norm_grad", "3,8", "rstd"},
      {"add_layer_norm_grad", "2,3,8", "mean"},
      {"dynamic_scatter_grad", "20,9 --attr voxels=4", "compare_mask"},
  }));
  REQUIRE(npuref(fmt::format("golden {} --shape {} --out @g", op, shape)) == 0);
  const Tensor saved = read_npy(directory / "g/input/" + input + ".npy");
  write_tensor(directory / "flat.npy", {saved.data(), saved.dtype(), {saved.elements()}});
  REQUIRE(npuref(fmt::format("golden {} --from @g --in {}=@flat.npy --out @h", op, input)) == 0);
  const std::string output =
      op == "dynamic_scatter_grad" ? "golden/grad_feats.npy" : "golden/dx.npy";
  CHECK(directory.read("h/" + output) == directory.read("g/" + output));
  if (op != "add_layer_norm_grad") return;
  write_tensor(directory / "transposed.npy", {saved.data(), saved.dtype(), {3, 2}});
  CHECK(npuref("run add_layer_norm_grad --from @g --in mean=@transposed.npy --out @o") == 2);
}

TEST_CASE_METHOD(CommandFixture,
                 "no command replaces the user's file or one that a manifest lists") {
  REQUIRE(npuref("golden deep_norm --shape 2,3 --with-baseline --out @g") == 0);
  std::filesystem::create_directory_symlink("g/golden", directory / "alias");
  std::filesystem::create_directory(directory / "links");
  std::filesystem::create_symlink("../g/input/x.npy", directory / "links/y.npy");
  directory.write("index.html",
                  "<!DOCTYPE html>\n<html lang=\"en\">\n<title>Mine</title></html>\n");
  directory.write("mine/y.npy", "notes");
  directory.write("later/manifest.json", R"({"format": "npuref-golden", "version": 2})");
  directory.write("later/golden/y.npy", directory.read("g/golden/y.npy"));
  const auto [line, path] = GENERATE(table<std::string, std::string>({
      {"check @g --got y=@g/golden/y.npy --report @index.html", "index.html"},
      {"compare @g/golden/y.npy @g/golden/y.npy --report @index.html", "index.html"},
      {"run deep_norm --shape 4,3 --out @g/golden", "g/golden/y.npy"},
      {"sim deep_norm --shape 4,3 --out @g/baseline/", "g/baseline/y.npy"},
      {"run deep_norm --shape 4,3 --out @alias", "g/golden/y.npy"},
      {"run deep_norm --shape 4,3 --out @links", "g/input/x.npy"},
      {"run deep_norm --shape 4,3 --out @later/golden", "later/golden/y.npy"},
      {"run deep_norm --shape 4,3 --out @mine", "mine/y.npy"},
  }));
  const std::string content = directory.read(path);
  const auto listing = directory.listing();
  CHECK(npuref(line) == 2);
  CHECK_THAT(err, ContainsSubstring("will not be replaced"));
  CHECK(directory.read(path) == content);
  CHECK(directory.listing() == listing);
  CHECK(npuref("run deep_norm --from @g --out @g/output") == 0);
}

TEST_CASE_METHOD(CommandFixture, "a file of another format is named, and a raw file stays raw") {
  using namespace std::string_literals;
  const std::string zip_trailer = "PK\5\6" + std::string(18, '\0');
  const auto [extension, content, name] =
      GENERATE_COPY(table<std::string, std::string, std::string>({
          {"pt", "PK\3\4 x/data.pkl" + zip_trailer, "torch.load"},
          {"pth", "\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19.", "torch.load"},
          {"npz", "PK\3\4 arr_0.npy" + zip_trailer, "a NumPy .npz archive"},
          {"zip", "PK\3\4 x.bin" + zip_trailer, "a zip archive"},
          {"safetensors", "\x15\0\0\0\0\0\0\0{\"x\":{\"dtype\":\"F32\"}}1234"s, "safetensors"},
          {"pkl", "\x80\x04\x95\3\0\0\0\0\0\0\0K\1."s, "a Python pickle"},
          {"h5", "\x89HDF\r\n\x1A\n....", "an HDF5 file"},
          {"mat", "MATLAB 5.0 MAT-file", "a MATLAB file"},
      }));
  const std::string shape = fmt::format(" --dtype u8 --shape {}", content.size());
  for (const std::string& file : {"x." + extension, "x.bin"s, "x.npy"s}) {
    directory.write(file, content);
    for (const char* line : {"compare @{0} @{0} --dtype u8", "run matrix_diag --in x=@{0} --out @o",
                             "run matrix_diag --in x=@{0} --dtype f32 --shape 99 --out @o"}) {
      CHECK(npuref(fmt::format(fmt::runtime(line), file)) == 2);
      CHECK_THAT(err, ContainsSubstring(name));
    }
  }
  CHECK(npuref(fmt::format("run matrix_diag --in x=@x.{} --out @o{}", extension, shape)) == 2);
  CHECK(npuref("run matrix_diag --in x=@x.bin --out @o" + shape) == 0);
  directory.write("raw." + extension, std::string(content.size(), '\1'));
  CHECK(npuref(fmt::format("run matrix_diag --in x=@raw.{} --out @o{}", extension, shape)) == 0);
  directory.write("raw.bin", content.substr(0, 4) + "1234");
  CHECK(npuref("compare @raw.bin @raw.bin --dtype i32") == 0);
}

}  // namespace npuref
