#include "io/golden_directory/read.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <npuref/oracle/golden.hpp>

#include "core/fail.hpp"
#include "io/files/mapped_file.hpp"
#include "io/files/npy.hpp"
#include "io/golden_directory/manifest.hpp"

namespace npuref {
namespace io {
namespace {

Tensor copy_file_content(const std::string& path) { return read_file(path); }

Tensor read_entry(const std::string& directory, const GoldenFolder::Entry& entry,
                  FileLoader load_file) {
  const std::string path = resolve_listed_path(directory, entry.path);
  const Tensor file = load_file(path);
  if (const std::string checksum = checksum_of(file); checksum != entry.checksum) {
    fail(
        "'{}' has changed: its checksum is {}, not the manifest's {}; restore it, or run golden "
        "again",
        path, checksum, entry.checksum);
  }
  if (!path.ends_with(".npy")) return tensor_in_bin(file, path, entry.spec);
  Tensor tensor = as_declared(tensor_in_npy(file, path), entry.spec.dtype);
  if (tensor.spec() != entry.spec) {
    fail("'{}' holds {}, but the manifest says {}; restore the manifest, or run golden again", path,
         to_string(tensor.spec()), to_string(entry.spec));
  }
  return tensor;
}

/// Whether writing `tensor` gives the file that `entry` lists.
bool matches_entry(const Tensor& tensor, const GoldenFolder::Entry& entry) {
  if (!tensor.present() || tensor.spec() != entry.spec) return false;
  if (!entry.path.ends_with(".npy")) return checksum_of(tensor) == entry.checksum;
  if (checksum_of(tensor, npy_header(entry.spec)) == entry.checksum) return true;
  if (entry.spec.dtype != DType::f8e5m2) return false;
  // Release 0.1.0 wrote E5M2 as `<f1`, in a header that is otherwise that of E4M3.
  std::string header = npy_header({DType::f8e4m3, entry.spec.shape});
  return checksum_of(tensor, header.replace(header.find("<V1"), 3, "<f1")) == entry.checksum;
}

/// For a manifest without a problem checksum. Goldens have the same bits in every version, so they
/// match again unless the problem was edited.
bool reproduces_goldens(const Call& call, const std::vector<GoldenFolder::Entry>& entries) {
  if (!std::ranges::contains(entries, "golden", &GoldenFolder::Entry::role)) return true;
  const Outputs goldens = golden(call);
  return std::ranges::all_of(entries, [&](const GoldenFolder::Entry& entry) {
    return entry.role != "golden" || matches_entry(goldens[entry.name], entry);
  });
}

[[noreturn]] void fail_on_edited_manifest(const std::string& directory) {
  fail(
      "the manifest of '{}' was edited: the stored goldens were computed for other attributes or "
      "inputs than it lists; restore it, or run golden again with --attr",
      directory);
}

}  // namespace

GoldenDirectory GoldenDirectory::open(const std::string& path, FileLoader load_file) {
  Manifest manifest = read_manifest(path, "give a directory that npuref golden wrote");
  if (manifest.problem_checksum &&
      manifest.problem_checksum != compute_problem_checksum(manifest)) {
    fail_on_edited_manifest(path);
  }
  Call call(manifest.op);
  std::set<std::size_t> attribute_indices;
  for (const auto& [name, value] : manifest.attributes) {
    if (!attribute_indices.insert(call.op().attribute_index(name)).second) {
      fail_on_edited_manifest(path);
    }
  }
  call.set_attributes(manifest.attributes).set_platform(manifest.platform);
  for (const GoldenFolder::Entry& entry : manifest.files) {
    if (entry.role == "input") call.set_input(entry.name, read_entry(path, entry, load_file));
  }
  if (!manifest.problem_checksum && !reproduces_goldens(call, manifest.files)) {
    fail_on_edited_manifest(path);
  }
  return {std::move(manifest.files), std::move(call)};
}

Tensor read_golden(const std::string& directory, const std::vector<GoldenFolder::Entry>& entries,
                   std::string_view output, FileLoader load_file) {
  for (const GoldenFolder::Entry& entry : entries) {
    if (entry.role == "golden" && entry.name == output) {
      return read_entry(directory, entry, load_file);
    }
  }
  return {};
}

}  // namespace io

GoldenFolder::GoldenFolder(std::string directory)
    : directory_(std::move(directory)), call_(*operators().front()) {
  io::GoldenDirectory stored = io::GoldenDirectory::open(directory_, &io::copy_file_content);
  entries_ = std::move(stored.entries);
  call_ = std::move(stored.call);
}

Tensor GoldenFolder::golden(std::string_view output) const {
  return io::read_golden(directory_, entries_, output, &io::copy_file_content);
}

}  // namespace npuref
