#include <nlohmann/json.hpp>

#include <npuref/error.hpp>
#include <npuref/io/golden_folder.hpp>
#include <npuref/oracle/golden.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/norms.hpp"
#include "support/paths.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using namespace test;

struct Fixture {
  TemporaryDirectory directory;
  std::string root = directory / "g";
  Call call = seeded("add_layer_norm_grad",
                     {DType::bf16, {5, 7}, {{"deterministic", true}}, find_platform("910b3")});
  Call other = seeded("matrix_diag", {DType::u8, {2}});

  void edit_manifest(const std::string& from, const std::string& to) const {
    std::string text = directory.read("g/manifest.json");
    directory.write("g/manifest.json", text.replace(text.find(from), from.size(), to));
  }
};

}  // namespace

TEST_CASE_METHOD(Fixture, "a golden directory gives back its call and goldens") {
  const FileFormat format = GENERATE(FileFormat::npy, FileFormat::bin);
  write_golden_folder(call, root, {.format = format});
  const GoldenFolder stored(root);
  CHECK(stored.call().platform() == call.platform());
  CHECK(problem_of(stored.call()).attributes == problem_of(call).attributes);
  CHECK(same_bits(stored.call().input("rstd"), call.input("rstd")));
  CHECK(same_bits(stored.golden("dx"), golden(call)["dx"]));
  CHECK_FALSE(stored.golden("y").present());
}

TEST_CASE("a version 1 directory opens as it was written") {
  const TemporaryDirectory directory;
  directory.write("input/x.bin", "");
  // The checksum is XXH3's published one for no bytes.
  directory.write("manifest.json", R"({"format": "npuref-golden", "version": 1, "operator": "histc",
    "attributes": {"bins": 3, "min": -1.5, "max": "inf"}, "seed": null, "command": "",
    "platform": {"name": "mine", "family": "ascend310p", "cores": 3, "ub_bytes": 4096},
    "files": [{"role": "input", "name": "x", "path": "input/x.bin", "dtype": "f16", "shape": [0, 2],
               "xxh3": "2d06800538d394c2"}]})");
  const Call call = GoldenFolder(directory / "").call();
  CHECK(call.input("x").spec() == TensorSpec{DType::f16, {0, 2}});
  CHECK(call.platform() == Platform{"mine", SocFamily::ascend310p, 3, 4096});
  CHECK(call.integer(call.op().attribute_index("bins")) == 3);
}

TEST_CASE_METHOD(Fixture, "options add the layouts that harnesses read") {
  write_golden_folder(call, root,
                      {.float64 = true, .baseline = true, .tiling = true, .ttk_case = "c-1"});
  CHECK(read_npy(directory / "g/float64/dx.npy").dtype() == DType::f64);
  CHECK(same_bits(read_npy(directory / "g/baseline/dgamma.npy"), run(call)["dgamma"]));
  CHECK(directory.read("g/input/input_tiling.bin").size() == 128);
  for (const char* name : {"input_0_bfloat16", "input_3_float32", "input_6_none",
                           "golden_0_bfloat16__shape_5x7", "golden_2_float32__shape_7"}) {
    CHECK(directory.listing().contains("g/ttk/c-1/" + std::string(name) + ".bin"));
  }
  CHECK_THROWS_AS(write_golden_folder(call, root, {.ttk_case = "../up"}), Error);
}

TEST_CASE_METHOD(Fixture, "a TTK case has a file for every operand") {
  write_golden_folder(seeded("add_layer_norm", {DType::f32, {2, 3}}), root, {.ttk_case = "c"});
  CHECK(std::filesystem::file_size(directory / "g/ttk/c/golden_3_none.bin") == 0);

  // Bounds that are given as attributes are inputs of the kernel.
  Call histogram("histogram");
  histogram.set_input("x", tensor_of(DType::i16, {2}, {1, 2}));
  histogram.set_attribute("min", "-3").set_attribute("max", "300");
  write_golden_folder(histogram, root, {.ttk_case = "h"});
  CHECK(directory.read("g/ttk/h/input_1_int16.bin") == "\xFD\xFF");
  CHECK(directory.read("g/ttk/h/input_2_int16.bin") == "\x2C\x01");
  CHECK_FALSE(directory.listing().contains("g/ttk/c"));
}

TEST_CASE_METHOD(Fixture, "an edited attribute is rejected, and other formatting is not") {
  const bool is_from_release = GENERATE(false, true);
  if (is_from_release) {
    std::filesystem::copy(get_test_data_path("stored_data/0.1.0/deep_norm"), root,
                          std::filesystem::copy_options::recursive);
  } else {
    write_golden_folder(seeded("deep_norm", {DType::f16, {3, 21}, {{"alpha", 2.0}}}), root);
    edit_manifest("\"alpha\": 2.0", "\"alpha\": 2");
  }
  // This type sorts the keys.
  nlohmann::json manifest = nlohmann::json::parse(directory.read("g/manifest.json"));
  directory.write("g/manifest.json", manifest.dump());
  CHECK_NOTHROW(GoldenFolder(root));
  SECTION("alpha") { manifest["attributes"]["alpha"] = 0.75; }
  SECTION("epsilon, without the checksum") {
    manifest["attributes"]["epsilon"] = 0.01;
    manifest.erase("problem_xxh3");
  }
  SECTION("swapped inputs") {
    for (auto& file : manifest["files"]) {
      if (file["name"] == "x" || file["name"] == "gx")
        file["name"] = file["name"] == "x" ? "gx" : "x";
    }
  }
  directory.write("g/manifest.json", manifest.dump());
  CHECK_THROWS_WITH(GoldenFolder(root), ContainsSubstring("was edited"));
  write_golden_folder(other, root);
  CHECK_NOTHROW(GoldenFolder(root));
}

TEST_CASE("an E5M2 directory of 0.1.0, whose descriptor is <f1, opens") {
  const GoldenFolder stored(get_test_data_path("stored_data/0.1.0/matrix_diag_f8e5m2"));
  CHECK(stored.golden("y").spec() == TensorSpec{DType::f8e5m2, {3, 3}});
}

TEST_CASE_METHOD(Fixture, "a rerun replaces its own files and no others") {
  write_golden_folder(call, root, {.baseline = true});
  directory.write("g/notes.txt", "mine");
  directory.write("g/golden/dx.npy", "edited");
  const auto before = directory.listing();
  CHECK_THROWS_WITH(write_golden_folder(call, root), ContainsSubstring("has changed since"));
  CHECK(directory.listing() == before);

  write_golden_folder(other, root);
  CHECK(directory.listing() == std::set<std::string>{"g", "g/golden", "g/golden/dx.npy",
                                                     "g/golden/y.npy", "g/input", "g/input/x.npy",
                                                     "g/manifest.json", "g/notes.txt"});
  directory.write("h/input/x.npy", "mine");
  CHECK_THROWS_WITH(write_golden_folder(other, directory / "h"),
                    ContainsSubstring("not a file that npuref wrote"));
  directory.write("i/manifest.json", R"({"name": "a web app"})");
  CHECK_THROWS_WITH(write_golden_folder(other, directory / "i"),
                    ContainsSubstring("not a golden directory's manifest"));
  CHECK(directory.read("h/input/x.npy") == "mine");
}

TEST_CASE_METHOD(Fixture, "a user's file that already holds an input stays the user's") {
  write_tensor(directory / "g/input/x.npy", other.input("x"));
  write_golden_folder(other, root);
  CHECK(same_bits(GoldenFolder(root).call().input("x"), other.input("x")));
  CHECK_THROWS_WITH(write_golden_folder(seeded("matrix_diag", {DType::u8, {3}}), root),
                    ContainsSubstring("not a file that npuref wrote"));
  write_golden_folder(other, root, {.format = FileFormat::bin});
  CHECK(same_bits(read_npy(directory / "g/input/x.npy"), other.input("x")));
}

TEST_CASE_METHOD(Fixture, "a directory that was tampered with is rejected") {
  write_golden_folder(other, root);
  const std::string input = directory.read("g/input/x.npy");
  std::string cause = "outside its";
  SECTION("a changed file") {
    directory.write("g/input/x.npy",
                    input.substr(0, input.size() - 1) + static_cast<char>(input.back() ^ 1));
    cause = "has changed";
  }
  SECTION("a later version") {
    edit_manifest("\"version\": 1", "\"version\": 2");
    cause = "a later npuref";
  }
  SECTION("a number that no integer holds") {
    edit_manifest("\"cores\": ", "\"cores\": 1e300, \"was\": ");
    cause = "platform: cores: it is 1e+300; give a 64-bit whole number";
  }
  SECTION("a fraction in a shape") {
    edit_manifest("\"shape\": [", "\"shape\": [1.5, ");
    cause = "shape: it is 1.5";
  }
  SECTION("a missing key") {
    edit_manifest("\"xxh3\"", "\"crc\"");
    cause = "xxh3: it is missing";
  }
  SECTION("Python's spelling of infinity") {
    edit_manifest("\"version\": 1", "\"version\": -Infinity");
    CHECK_THROWS_WITH(GoldenFolder(root), ContainsSubstring("line 3: it is not valid JSON"));
    cause = "put NaN and Infinity in double quotes";
  }
  SECTION("another program's huge manifest") {
    edit_manifest("{", "{" + std::string(1 << 20, ' '));
    cause = "the limit for a manifest";
  }
  SECTION("another program's long index") {
    std::string keys = "{";
    for (int key = 0; key < 5000; ++key) keys += "\"" + std::to_string(key) + "\": 0,";
    edit_manifest("{", keys);
    cause = "more than 10000 keys, values and brackets";
  }
  SECTION("an unknown key") {
    const std::string key = GENERATE("\"seed\"", "\"borrowed\"", "\"problem_xxh3\"");
    edit_manifest(key, "\"typo\"");
    cause = "the key \"typo\" is unknown";
  }
  SECTION("an unknown role") {
    edit_manifest("\"role\": \"input\"", "\"role\": \"inputs\"");
    cause = "the role 'inputs'";
  }
  SECTION("a file that is listed twice") {
    edit_manifest("golden/y.npy", "input/./x.npy");
    cause = "twice";
  }
  SECTION("another dtype") {
    edit_manifest("\"u8\"", "\"i8\"");
    cause = "was edited";
  }
  SECTION("a path that climbs out") { edit_manifest("input/x.npy", "../g/input/x.npy"); }
  SECTION("an absolute path") { edit_manifest("input/x.npy", directory / "g/input/x.npy"); }
  SECTION("a link that leads out") {
    std::filesystem::rename(directory / "g/input", directory / "elsewhere");
    std::filesystem::create_directory_symlink(directory / "elsewhere", directory / "g/input");
  }
  CHECK_THROWS_WITH(GoldenFolder(root), ContainsSubstring(cause));
}

}  // namespace npuref
