#include "io/files/foreign_formats.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <filesystem>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace npuref::io {
namespace {

using namespace std::string_view_literals;

/// Whether the 8 bytes at `offset` are a length that the rest of `content` can hold.
bool has_length_at(std::string_view content, std::size_t offset) {
  std::uint64_t length = 0;
  if (content.size() < offset + sizeof length) return false;
  std::memcpy(&length, content.data() + offset, sizeof length);
  return length != 0 && length <= content.size() - offset - sizeof length;
}

bool has_near_start(std::string_view content, std::string_view text) {
  constexpr std::size_t kSearchBytes = 512;
  return content.substr(0, kSearchBytes).contains(text);
}

bool is_zip(std::string_view content) {
  constexpr std::size_t kMaxTrailerBytes = 22 + 65535;
  return content.starts_with("PK\3\4") &&
         content.substr(content.size() - std::min(content.size(), kMaxTrailerBytes))
             .contains("PK\5\6");
}

bool is_torch_file(std::string_view content) {
  // The format before PyTorch 1.6 starts with a pickled magic number.
  return (is_zip(content) && has_near_start(content, "data.pkl")) ||
         content.starts_with("\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19");
}

bool is_npz(std::string_view content) { return is_zip(content) && has_near_start(content, ".npy"); }

bool is_safetensors(std::string_view content) {
  return has_length_at(content, 0) && content[8] == '{' &&
         (has_near_start(content, "\"dtype\"") || has_near_start(content, "\"__metadata__\""));
}

bool is_pickle(std::string_view content) {
  if (content.size() < 3 || content[0] != '\x80' || content[1] < 2 || content[1] > 5) return false;
  const bool has_frame = content[2] == '\x95' && has_length_at(content, 3);
  return content.ends_with('.') &&
         (has_frame || has_near_start(content, "numpy") || has_near_start(content, "torch"));
}

struct ForeignFormat {
  std::string_view name;
  std::string_view extensions;  ///< Each is followed by a space.
  std::string_view remedy;
  bool (*has_structure)(std::string_view content) = nullptr;
  std::string_view prefix = {};  ///< Long enough that numbers do not start with it by chance.

  [[nodiscard]] bool has_signature(std::string_view content) const {
    return has_structure != nullptr ? has_structure(content)
                                    : !prefix.empty() && content.starts_with(prefix);
  }
};

constexpr std::string_view kExportRemedy = "load the tensor in Python and write it with numpy.save";

// The more specific of two formats comes first.
constexpr auto kForeignFormats = std::to_array<ForeignFormat>({
    {"a PyTorch file from torch.save", ".pt .pth .ckpt ",
     "convert it with numpy.save('x.npy', torch.load(FILE).numpy())", &is_torch_file},
    {"a NumPy .npz archive", ".npz ", "convert it with numpy.save('x.npy', numpy.load(FILE)[KEY])",
     &is_npz},
    {"a zip archive", ".zip ", "extract the .npy or raw file from it", &is_zip},
    {"a safetensors file", ".safetensors ",
     "convert it with numpy.save('x.npy', safetensors.numpy.load_file(FILE)[KEY])",
     &is_safetensors},
    {"a Python pickle", ".pkl .pickle ",
     "convert it with numpy.save('x.npy', pickle.load(open(FILE, 'rb')))", &is_pickle},
    {"an HDF5 file", ".h5 .hdf5 .nc ", "convert it with numpy.save('x.npy', h5py.File(FILE)[KEY])",
     nullptr, "\x89HDF\r\n\x1A\n"},
    {"a MATLAB file", ".mat ", "convert it with numpy.save('x.npy', scipy.io.loadmat(FILE)[KEY])",
     nullptr, "MATLAB "},
    {"a GGUF file", ".gguf ", kExportRemedy, nullptr, "GGUF\3\0\0\0"sv},
    {"an Arrow or Parquet file", ".arrow .feather .parquet ", kExportRemedy, nullptr, "ARROW1"},
    {"a protobuf file, such as ONNX", ".onnx .pb ", kExportRemedy},
    {"a compressed file", ".gz .xz .bz2 .zst .tgz ", "decompress it", nullptr,
     "\xFD"
     "7zXZ\0"sv},
    {"a Git LFS pointer", "", "fetch its content with git lfs pull", nullptr,
     "version https://git-lfs"},
    {"a text file", ".txt .csv .tsv .json ", kExportRemedy},
});

}  // namespace

void reject_foreign_format(std::string_view content, const std::string& path,
                           bool has_expected_size) {
  const std::string extension = lowercase(std::filesystem::path(path).extension().string()) + ' ';
  const auto by_extension = std::ranges::find_if(kForeignFormats, [&](const ForeignFormat& format) {
    return extension.starts_with('.') && format.extensions.contains(extension);
  });
  const auto by_signature = std::ranges::find_if(
      kForeignFormats, [&](const ForeignFormat& format) { return format.has_signature(content); });
  const bool has_extension = by_extension != kForeignFormats.end();
  if (by_signature != kForeignFormats.end() && (has_extension || !has_expected_size)) {
    fail("'{}' is {}, but only .npy and raw files are read; {}", path, by_signature->name,
         by_signature->remedy);
  }
  if (has_extension && !has_expected_size) {
    fail(
        "'{}' is named like {}, but only .npy and raw files are read; {}. If it is raw, give its "
        "exact dtype and shape",
        path, by_extension->name, by_extension->remedy);
  }
}

}  // namespace npuref::io
