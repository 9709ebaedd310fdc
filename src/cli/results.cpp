#include "cli/results.hpp"

#include <filesystem>

#include <npuref/runtime.hpp>

#include "io/files/foreign_formats.hpp"
#include "io/files/npy.hpp"
#include "io/golden_directory/manifest.hpp"
#include "io/json.hpp"

namespace npuref::cli {
namespace {

void require_not_read(const Arguments& arguments, const std::string& path) {
  for (const char* option :
       {"GOT", "GOLDEN", "LIST", "--in", "--got", "--baseline", "--tiling", "--soc"}) {
    for (const std::string& value : arguments.all(option)) {
      std::error_code error;
      if (std::filesystem::equivalent(path, value, error) ||
          std::filesystem::equivalent(path, value.substr(value.find('=') + 1), error)) {
        fail("'{}' is read for {}, and would be overwritten; choose another path", path, option);
      }
    }
  }
}

/// Whether npuref could have written it, which is all that is known without extended attributes.
bool is_own_tensor_file(std::string_view content, const std::string& path, FileFormat format) {
  try {
    if (format == FileFormat::bin) {
      io::reject_foreign_format(content, path, false);
      return !io::is_npy(content);
    }
    const io::NpyHeader header = io::parse_npy_header(content);
    return !header.big_endian && !header.fortran_order;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

FileFormat format_of(const Arguments& arguments) {
  const std::string format = arguments.text("--format").value_or("npy");
  if (format != "npy" && format != "bin") fail("--format is '{}'; use npy or bin", format);
  return format == "npy" ? FileFormat::npy : FileFormat::bin;
}

void require_replaceable(const Arguments& arguments, const std::string& path, std::string_view what,
                         const std::function<bool(std::string_view content)>& is_own_content) {
  require_not_read(arguments, path);
  io::require_unlisted(path);
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return;
  if (const Tensor file = io::map_file(path);
      file.bytes() != 0 && !is_own_content(io::text_of(file))) {
    fail(
        "'{}' is not {} that npuref wrote, so it will not be replaced; delete it, or choose "
        "another path",
        path, what);
  }
}

Outputs stage_outputs(const Call& call, const Arguments& arguments, io::StagedFiles& files) {
  const auto directory = arguments.text("--out");
  if (!directory) return Outputs(call.op());
  const FileFormat format = format_of(arguments);
  return Outputs(
      call.op(), [&, directory = *directory, format](std::size_t index, const TensorSpec& spec) {
        const std::string path =
            std::filesystem::path(directory) /
            fmt::format("{}{}", call.op().outputs[index].name, io::extension(format));
        Tensor staged = files.add_tensor(path, spec, format);
        require_replaceable(arguments, path, "a tensor file", [&](std::string_view content) {
          return !files.replaces_unmarked_file(path) && is_own_tensor_file(content, path, format);
        });
        return staged;
      });
}

void print_files(const std::vector<std::string>& paths, Console& console) {
  if (console.json()) {
    console.print(
        io::dump({{"outputs", paths}, {"isa", active_isa()}, {"threads", thread_count()}}));
    return;
  }
  for (const std::string& path : paths) console.print(path);
}

void print_error(std::string_view message, Console& console) {
  console.message(message);
  if (console.json()) console.print(io::dump({{"error", message}}));
}

}  // namespace npuref::cli
