#include "io/golden_directory/manifest.hpp"

#include <filesystem>

#include "fuzz/target.hpp"

namespace npuref::fuzz {
namespace {

std::vector<std::string> seeds() {
  std::vector<std::string> texts;
  for (const OperatorInfo* op : operators()) {
    io::Manifest manifest{.op = std::string(op->name),
                          .attributes = usual_attributes(*op),
                          .platform = default_platform(op->families.front()),
                          .command = "npuref golden"};
    if (texts.size() % 2 == 0) manifest.seed = texts.size();
    const std::string name(op->inputs.front().name);
    manifest.files = {
        {"input", name, "input/" + name + ".npy", {op->dtypes.back(), {2, 3}}, "0123456789abcdef"}};
    texts.push_back(io::to_json(manifest));
  }
  return texts;
}

void feed(std::string_view input) {
  const io::Manifest manifest = io::parse_manifest(input);
  for (const GoldenFolder::Entry& entry : manifest.files) {
    const auto path = (std::filesystem::path("/folder") / entry.path.c_str()).lexically_normal();
    require(path.string().starts_with("/folder/"), "a listed path stays within the folder");
  }
  const std::string written = io::to_json(manifest);
  require(io::to_json(must_succeed([&] { return io::parse_manifest(written); })) == written,
          "a manifest is read as it was written");
  Call(manifest.op).set_attributes(manifest.attributes).set_platform(manifest.platform);
}

}  // namespace

Target manifest_target() { return {"manifest", &seeds, &feed}; }

}  // namespace npuref::fuzz
