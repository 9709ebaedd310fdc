#include <npuref/platform.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"

namespace npuref {
namespace {

const std::string kFile =
    "# A made-up SoC\n[version]\nSoC_version=Ascend910B9\nShort_SoC_version=Ascend910B\n\n"
    "[SoCInfo]\nai_core_cnt=6\nvector_core_cnt=12\ncore_type_list=CubeCore,VectorCore\n"
    "memory_size=\n[VectorCoreSpec]\nub_size=1\n[AICoreSpec]\nub_size=65792\nubblock_size=32\n";

Platform read_with(const std::string& old_text, const std::string& new_text) {
  std::string text = kFile;
  for (std::size_t at = 0; (at = text.find(old_text, at)) != std::string::npos;
       at += new_text.size()) {
    text.replace(at, old_text.size(), new_text);
  }
  return read_platform_ini(test::TemporaryDirectory().write("platform.ini", text));
}

TEST_CASE("a platform file gives what the vendor's query would") {
  using Text = std::string;
  const auto [why, old_text, new_text, cores, ub_bytes] =
      GENERATE(table<Text, Text, Text, std::int64_t, std::int64_t>({
          {"910B counts vector cores and holds 256 bytes back", "#", "#", 12, 65536},
          {"another list of core types counts AI cores", "CubeCore,", "AiCore,", 6, 65536},
          {"950 holds nothing back", "=Ascend910B\n", "=Ascend950\n", 12, 65792},
          {"Windows line ends", "\n", "\r\n", 12, 65536},
          {"a byte-order mark", "# A made-up SoC\n", "\xEF\xBB\xBF", 12, 65536},
          {"an indented key", "\nub_size", " \n\tub_size", 12, 65536},
          {"a long value line", "=65792", "=" + Text(195, ' ') + "65792", 12, 65536},
          {"a colon is no separator", "ub_size=65792", "ub_size: 512\nub_size=65792", 12, 65536},
          {"a repeated section", "ubblock_size=32", "[AICoreSpec]\nubblock_size=64", 12, 65536},
          {"a name ends at the last bracket", "[VectorCoreSpec]", "[AICoreSpec]]", 12, 65536},
          {"blanks around values", "=", " = ", 12, 65536},
          {"a line without a value", "memory_size=", "stray", 12, 65536},
          {"the first of two keys wins", "ubblock_size=32", "ub_size=9", 12, 65536},
          {"an empty value is skipped", "ub_size=65792", "ub_size=\nub_size=65792", 12, 65536},
          {"a very long line", "memory_size=", "a=" + Text(196, 'x') + "[other]", 12, 65536},
      }));
  CAPTURE(why);
  const Platform platform = read_with(old_text, new_text);
  CHECK(platform.name == "ascend910b9");
  CHECK(platform.cores == cores);
  CHECK(platform.ub_bytes == ub_bytes);
}

TEST_CASE("a bad platform file is rejected with the cause") {
  const auto [old_text, new_text, cause] = GENERATE(table<std::string, std::string, std::string>({
      {"=Ascend910B\n", "=Ascend910\n", "'Ascend910', which is not modelled"},
      {"ub_size=65792", "", "[AICoreSpec] has no ub_size"},
      {"65792", "64 KiB", "is '64 KiB', but must be a positive integer"},
      {"ub_size=65792", "ub_size: 65792", "has 'ub_size: 65792', but no ub_size"},
      {"core_type_list", "Core_Type_List", "but no core_type_list"},
      {"[AICoreSpec]", "[AICoreSpec]\n[AICoreSpec]", "[AICoreSpec] has no ub_size"},
      {"[AICoreSpec]", " [AICoreSpec]", "from the first column"},
      {"65792", "65792 ; bytes", "no quotes or trailing comments"},
      {"[version]", "[version]\nNpuArch=3510", "that of Ascend910B is 2201"},
      {"VectorCore\n", "VectorCore # both\n", "no quotes or trailing comments"},
      {"cnt=12", "cnt=99999", "99999 cores"},
      {"size=32", "size=64", "ubblock_size is 64"},
      {"[version]", "", "no Short_SoC_version"},
  }));
  CHECK_THROWS_WITH(read_with(old_text, new_text), ContainsSubstring(cause));
  CHECK_THROWS_WITH(read_platform_ini("no/such.ini"), ContainsSubstring("No such file"));
}

}  // namespace
}  // namespace npuref
