#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <numeric>

#include <npuref/error.hpp>
#include <npuref/io/tensor_file.hpp>

#include "io/files/staged_files.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using namespace std::string_literals;
using namespace test;
using Values = std::vector<double>;

std::string npy(const std::string& dict, const std::string& data, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(dict.size());
  return "\x93NUMPY"s + version + '\0' + length + dict + data;
}

std::string dict(const std::string& descr, const std::string& shape, const char* order = "False") {
  return "{'descr': '" + descr + "', 'fortran_order': " + order + ", 'shape': " + shape + ", }\n";
}

}  // namespace

TEST_CASE("a .npy file is read in every form that NumPy writes") {
  const std::string bf16_one = "\x80\x3F";
  const auto [why, content, spec,
              values] = GENERATE_COPY(table<std::string, std::string, TensorSpec, Values>({
      {"version 1", npy(dict("<i2", "(2,)"), "\1\0\2\0"s), {DType::i16, {2}}, {1, 2}},
      {"version 2", npy(dict("|u1", "(1, 2)"), "\1\2", 2), {DType::u8, {1, 2}}, {1, 2}},
      {"version 3", npy(dict("|i1", "(1,)"), "\xFF", 3), {DType::i8, {1}}, {-1}},
      {"big-endian", npy(dict(">f4", "(1,)"), "\x3F\xC0\0\0"s), {DType::f32, {1}}, {1.5}},
      {"Fortran order",
       npy(dict("|u1", "(2, 3)", "True"), "\1\4\2\5\3\6"),
       {DType::u8, {2, 3}},
       {1, 2, 3, 4, 5, 6}},
      {"Fortran order of rank 3, big-endian",
       npy(dict(">i2", "(2, 1, 3)", "True"), "\0\1\0\4\0\2\0\5\0\3\1\0"s),
       {DType::i16, {2, 1, 3}},
       {1, 2, 3, 4, 5, 256}},
      {"Fortran order, empty", npy(dict("<f4", "(3, 0)", "True"), ""), {DType::f32, {3, 0}}, {}},
      {"rank 0", npy(dict("<f2", "()"), "\0\x3C"s), {DType::f16, {}}, {1}},
      {"empty", npy(dict("<f4", "(0, 3)"), ""), {DType::f32, {0, 3}}, {}},
      {"ml_dtypes' bf16", npy(dict("<V2", "(1,)"), bf16_one), {DType::bf16, {1}}, {1}},
      {"that, saved again", npy(dict("|V2", "(1,)"), bf16_one), {DType::bf16, {1}}, {1}},
      {"another package's", npy(dict("<g2", "(1,)"), bf16_one), {DType::bf16, {1}}, {1}},
      {"bf16 by name", npy(dict("bfloat16", "(1,)"), bf16_one), {DType::bf16, {1}}, {1}},
      {"another writer's dict",
       npy(R"({"shape":(1L,),"fortran_order":False,"descr":"|u1"})", "\7"),
       {DType::u8, {1}},
       {7}},
  }));
  CAPTURE(why);
  const TemporaryDirectory directory;
  const Tensor tensor = read_npy(directory.write("x.npy", content));
  CHECK(tensor.spec() == spec);
  CHECK(doubles_of(tensor) == values);
}

TEST_CASE("the two parts of a big-endian complex number keep their places") {
  const TemporaryDirectory directory;
  const Tensor pair =
      read_npy(directory.write("x.npy", npy(dict(">c8", "()"), "\x3F\xC0\0\0\xC0\0\0\0"s)));
  CHECK(doubles_of({pair.data(), DType::f32, {2}}) == Values{1.5, -2});
}

TEST_CASE("a damaged or unsafe .npy file is rejected with its cause") {
  const auto [content, cause] = GENERATE(table<std::string, std::string>({
      {"", "does not start as a .npy"},
      {"PK\3\4 an archive of arrays", "does not start as a .npy"},
      {npy(dict("<f4", "(2,)"), "1234"), "truncated"},
      {npy(dict("<f4", "(1000000000000,)"), "1234"), "takes 4000000000000 bytes"},
      {npy(dict("<f4", "(1,)"), "12345678"), "one array in each file"},
      {npy(dict("<f4", "(1,)"), "1234").substr(0, 30), "header alone"},
      {npy(dict("|O", "(1,)"), "12345678"), "Python objects"},
      {npy("{'descr': [('a', '<f4')], }", ""), "records with fields"},
      {npy(dict("<f4", "(-1,)"), ""), "negative extent"},
      {npy("{'descr': '<f4', 'shape': ()}", "1234"), "fortran_order: it is missing"},
      {npy(dict("<f4", "(1,), 'shape': (2,)"), "1234"), "'shape' is given twice"},
      {npy(dict("<f4", "(1,), 'order': 'F'"), "1234"), "the key \"order\" is unknown"},
      {npy(dict("<f4", "(1,)") + "junk", "1234"), "header is damaged"},
      {npy(dict("<f4", "(1,)", "Maybe"), "1234"), "header is damaged"},
      {npy(dict("<f4", "(1,)"), "1234", 4), "version 4"},
  }));
  const TemporaryDirectory directory;
  CHECK_THROWS_WITH(read_npy(directory.write("x.npy", content)), ContainsSubstring(cause));
}

TEST_CASE("a tensor is written as NumPy would, and comes back") {
  const TemporaryDirectory directory;
  const Tensor tensor = tensor_of(DType::bf16, {3}, {1, 2, 3});
  write_tensor(directory / "a/x.npy", tensor);
  write_tensor(directory / "a/x.bin", tensor, FileFormat::bin);
  const std::string file = directory.read("a/x.npy");
  CHECK(file.starts_with(
      "\x93NUMPY\1\0v\0{'descr': '<V2', 'fortran_order': False, 'shape': (3,), } "s));
  CHECK(file.substr(127) == "\n\x80\x3F\0\x40\x40\x40"s);
  CHECK(same_bits(read_bin(directory / "a/x.bin", tensor.spec()), tensor));
  CHECK_THROWS_WITH(read_bin(directory / "a/x.bin", {DType::f32, {3}}),
                    ContainsSubstring("has 6 bytes, but f32 [3] takes 12"));

  *read_npy(directory / "a/x.npy").data() = std::byte{0};
  CHECK(directory.read("a/x.npy") == file);
}

TEST_CASE("E5M2 is written as untyped bytes, which NumPy loads, and keeps its dtype") {
  const TemporaryDirectory directory;
  write_tensor(directory / "x.npy", TensorView("<@", DType::f8e5m2, {2}));
  CHECK_THAT(directory.read("x.npy"), ContainsSubstring("{'descr': '<V1',"));
  CHECK(read_npy(directory / "x.npy").dtype() == DType::f8e5m2);
  CHECK(read_npy(directory.write("old.npy", npy(dict("<f1", "()"), "<"))).dtype() == DType::f8e5m2);
}

TEST_CASE("a tensor outlives the truncation of its file") {
  const TemporaryDirectory directory;
  const std::string path = directory.write("x.bin", std::string(9 << 20, '\7'));
  const Tensor tensor = read_bin(path, {DType::u8, {9 << 20}});
  std::filesystem::resize_file(path, 0);
  CHECK(std::count(tensor.data(), tensor.data() + tensor.bytes(), std::byte{7}) == 9 << 20);
}

TEST_CASE("staged files leave nothing behind unless all are committed") {
  const TemporaryDirectory directory;
  directory.write("kept", "before");
  const auto stage = [&](io::StagedFiles& files) {
    files.add_text(directory / "kept", "after");
    files.add_text(directory / "added", "new");
  };
  const auto in_child = [](const auto& work) {
    const pid_t child = fork();
    if (child == 0) _exit(work());
    int status = 0;
    waitpid(child, &status, 0);
    return status;
  };
  SECTION("an error") {
    io::StagedFiles files;
    stage(files);
    CHECK_THROWS_WITH(files.add(directory / "a/b/huge", std::int64_t{1} << 60),
                      ContainsSubstring("free"));
  }
  SECTION("no room") {
    CHECK(in_child([&] {
            std::signal(SIGXFSZ, SIG_IGN);
            const rlimit limit{4096, 4096};
            setrlimit(RLIMIT_FSIZE, &limit);
            try {
              io::StagedFiles files;
              stage(files);
              files.add(directory / "large", 8192);
            } catch (const Error&) {
              return 0;
            }
            return 1;
          }) == 0);
  }
  SECTION("a kill") {
    CHECK(WIFSIGNALED(in_child([&] {
      io::StagedFiles files;
      stage(files);
      return raise(SIGKILL);
    })));
  }
  CHECK(directory.listing() == std::set<std::string>{"kept"});
  CHECK(directory.read("kept") == "before");
}

}  // namespace npuref
