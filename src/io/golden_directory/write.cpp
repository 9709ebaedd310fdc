#include <algorithm>
#include <filesystem>
#include <functional>

#include <npuref/generate.hpp>
#include <npuref/io/golden_folder.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/tiling/plan.hpp>

#include "core/fail.hpp"
#include "io/files/staged_files.hpp"
#include "io/golden_directory/manifest.hpp"

namespace npuref {
namespace {

namespace fs = std::filesystem;
using Entry = GoldenFolder::Entry;

bool path_exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

void require_ttk_name(const std::string& name) {
  constexpr std::size_t kMaxLength = 120;
  const auto allowed = [](char character) {
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
           (character >= '0' && character <= '9') || character == '_' || character == '.' ||
           character == '-';
  };
  if (name.find_first_not_of('.') == std::string::npos || name.size() > kMaxLength ||
      !std::ranges::all_of(name, allowed)) {
    fail("'{}' cannot name a TTK case's directory; use up to {} letters, digits, '_', '.' and '-'",
         name, kMaxLength);
  }
}

std::string format_ttk_shape(const Shape& shape) {
  std::string text;
  for (const std::int64_t extent : shape.extents()) text += fmt::format("x{}", extent);
  return text.empty() ? "scalar" : text.substr(1);
}

/// A call with a tensor for each input that an attribute stands for, such as a histogram's bounds.
Call materialize_attributes(const OperatorInfo& op, Problem problem) {
  problem.shape = {0};
  // An override of the first input keeps its generation from depending on those attributes.
  GenerateOptions options;
  options.distributions[std::string(op.inputs.front().name)] = {};
  return generate(describe(op, problem), options);
}

class DirectoryWriter {
 public:
  DirectoryWriter(const Call& call, const std::string& directory,
                  const GoldenFolderOptions& options)
      : call_(call),
        directory_(directory),
        options_(options),
        staged_(directory, io::StagedFiles::Ownership::owned) {
    read_previous_manifest();  // To fail before the work.
  }

  std::vector<std::string> write() {
    const Problem problem = problem_of(call_);
    if (options_.ttk_case) require_ttk_name(*options_.ttk_case);
    if (options_.tiling) add_tiling();
    Outputs goldens = stage_outputs("golden");
    Outputs unrounded = stage_outputs("float64");
    golden(call_, goldens, {options_.float64 ? &unrounded : nullptr, options_.progress});
    if (Outputs baseline = stage_outputs("baseline"); options_.baseline) run(call_, baseline);
    for (std::size_t index = 0; index < call_.op().inputs.size(); ++index) {
      const std::string name(call_.op().inputs[index].name);
      if (const TensorView& input = call_.input(index); input.present()) {
        add_copy({"input", name, make_relative_path("input", name), input.spec()}, input,
                 options_.format);
      }
    }
    if (options_.ttk_case) add_ttk_case(*options_.ttk_case, problem, goldens);
    commit({std::string(call_.op().name),
            problem.attributes,
            call_.platform(),
            options_.seed,
            options_.command,
            {}});
    return staged_.paths();
  }

 private:
  [[nodiscard]] std::string get_path(const std::string& relative) const {
    return io::resolve_listed_path(directory_, relative);
  }
  [[nodiscard]] std::string make_relative_path(std::string_view role, std::string_view name) const {
    return fmt::format("{}/{}{}", role, name, io::extension(options_.format));
  }

  void read_previous_manifest() {
    previous_entries_.clear();
    if (!path_exists(get_path(std::string(io::kManifestName)))) return;
    previous_entries_ =
        io::read_manifest(directory_,
                          "it will not be replaced, so move it or choose another directory")
            .files;
  }

  void add_copy(const Entry& entry, const TensorView& tensor, FileFormat format) {
    staged_.add_copy(get_path(entry.path), tensor, format);
    entries_.push_back(entry);
  }

  Outputs stage_outputs(const std::string& role) {
    return Outputs(call_.op(), [this, role](std::size_t index, const TensorSpec& spec) {
      const std::string name(call_.op().outputs[index].name);
      entries_.push_back({role, name, make_relative_path(role, name), spec});
      return staged_.add_tensor(get_path(entries_.back().path), spec, options_.format);
    });
  }

  void add_tiling() {
    const Plan planned = plan(call_);
    if (planned.hazard) {
      fail("the tiling was requested, but it is a hazard: {}; omit it, or change the problem",
           *planned.hazard);
    }
    const auto bytes = planned.tiling.bytes();
    const TensorView tiling_data(bytes.data(), DType::u8, {std::ssize(bytes)});
    add_copy({"tiling", "tiling", "input/input_tiling.bin", tiling_data.spec()}, tiling_data,
             FileFormat::bin);
  }

  /// TTK needs a file for each operand, which is empty and named `none` for an absent one.
  void add_ttk_case(const std::string& case_name, const Problem& problem, const Outputs& goldens) {
    const auto add = [&](std::string_view role, std::size_t index, std::string_view name,
                         const TensorView& tensor) {
      std::string suffix(tensor.present() ? numpy_name(tensor.dtype()) : "none");
      if (tensor.present() && role == "golden") {
        suffix += "__shape_" + format_ttk_shape(tensor.shape());
      }
      const TensorView content = tensor.present() ? tensor : TensorView(nullptr, DType::u8, {0});
      add_copy({"ttk", std::string(name),
                fmt::format("ttk/{}/{}_{}_{}.bin", case_name, role, index, suffix), content.spec()},
               content, FileFormat::bin);
    };
    const OperatorInfo& op = call_.op();
    for (std::size_t index = 0; index < op.inputs.size(); ++index) {
      const std::string_view name = op.inputs[index].name;
      if (!call_.input(index).present() && problem.attributes.contains(name)) {
        add("input", index, name, materialize_attributes(op, problem).input(index));
      } else {
        add("input", index, name, call_.input(index));
      }
    }
    for (std::size_t index = 0; index < op.outputs.size(); ++index) {
      add("golden", index, op.outputs[index].name, goldens[index]);
    }
  }

  /// Why the file at a path, which has this checksum, must be left alone; nothing if it need not.
  [[nodiscard]] std::optional<std::string_view> find_reason_to_keep(
      const std::string& relative, const std::string& checksum) const {
    const auto previous = std::ranges::find(previous_entries_, relative, &Entry::path);
    if (previous == previous_entries_.end()) return "is not a file that npuref wrote";
    if (previous->borrowed) return "is not a file that npuref wrote, or has been an input since";
    if (checksum != previous->checksum) return "has changed since npuref wrote it";
    const auto is_this_file = [&](const std::string& source) {
      std::error_code absent;
      return fs::equivalent(source, get_path(relative), absent);
    };
    if (std::ranges::any_of(options_.sources, is_this_file)) return "is one of the inputs";
    return std::nullopt;
  }

  /// An existing file that must be kept is borrowed if it already holds the same bytes.
  void borrow_or_replace(Entry& entry) {
    const std::string path = get_path(entry.path);
    if (!path_exists(path)) return;
    if (std::error_code error; !fs::is_regular_file(path, error)) {
      fail("'{}' is a dangling symbolic link; remove it, or choose another directory", path);
    }
    const std::string found = io::compute_file_checksum(path);
    const auto reason = find_reason_to_keep(entry.path, found);
    if (!reason) return;
    if (found != entry.checksum) {
      fail("'{}' {}, so it will not be replaced; move it, or choose another directory", path,
           *reason);
    }
    entry.borrowed = true;
    staged_.discard(path);
  }

  /// Removes the previous run's own files that this one does not write.
  void remove_stale_files() {
    for (const Entry& entry : previous_entries_) {
      const std::string path = get_path(entry.path);
      std::error_code error;
      if (!std::ranges::contains(entries_, entry.path, &Entry::path) &&
          fs::is_regular_file(fs::symlink_status(path, error)) &&
          !find_reason_to_keep(entry.path, io::compute_file_checksum(path))) {
        staged_.add_removal(path);
      }
    }
  }

  void commit(io::Manifest manifest) {
    for (Entry& entry : entries_) {
      entry.checksum = io::checksum_of(staged_.content(get_path(entry.path)));
    }
    staged_.commit([&] {
      read_previous_manifest();  // Another writer may have replaced it meanwhile.
      for (Entry& entry : entries_) borrow_or_replace(entry);
      remove_stale_files();
      manifest.files = entries_;
      staged_.add_text(get_path(std::string(io::kManifestName)), io::to_json(manifest));
    });
  }

  const Call& call_;
  const std::string& directory_;
  const GoldenFolderOptions& options_;
  std::vector<Entry> previous_entries_;
  std::vector<Entry> entries_;
  io::StagedFiles staged_;
};

}  // namespace

std::vector<std::string> write_golden_folder(const Call& call, const std::string& directory,
                                             const GoldenFolderOptions& options) {
  if (directory.empty()) fail("the golden directory's path is blank; name a directory");
  return DirectoryWriter(call, directory, options).write();
}

}  // namespace npuref
