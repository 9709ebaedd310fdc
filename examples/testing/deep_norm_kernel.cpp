// A stand-alone "kernel" for `npuref test --format bin --exec`: DeepNorm in f32, split over cores
// as the tiling record says. A real one would copy the same files to the device and launch there.
//
// With --tail-bug it stores only the whole 32-byte blocks of a row that has more than one.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

namespace {

constexpr int kSkipStatus = 77;
constexpr std::size_t kFloatsPerBlock = 8;

/// The leading fields of DeepNorm's tiling record.
enum Field : std::uint8_t { kCores, kColumns, kRows, kRowsPerCore, kRowsOfLastCore };

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

template <class T>
std::vector<T> read(const std::filesystem::path& path) {
  std::vector<T> values(std::filesystem::file_size(path) / sizeof(T));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(values.data()),
            static_cast<std::streamsize>(values.size() * sizeof(T)));
  return values;
}

void write(const std::filesystem::path& path, const std::vector<float>& values) {
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(values.data()),
             static_cast<std::streamsize>(values.size() * sizeof(float)));
}

struct DeepNorm {
  std::vector<float> x, gx, beta, gamma;
  float alpha = 0;
  float epsilon = 0;
  bool has_tail_bug = false;
  std::vector<float> mean, rstd, y;

  void normalise(std::size_t row) {
    const std::size_t columns = gamma.size();
    const std::size_t first = row * columns;
    std::vector<float> z(columns);
    double sum = 0;
    for (std::size_t j = 0; j < columns; ++j) {
      z[j] = (alpha * x[first + j]) + gx[first + j];
      sum += z[j];
    }
    mean[row] = static_cast<float>(sum / static_cast<double>(columns));
    double squares = 0;
    for (float& value : z) {
      value -= mean[row];
      squares += value * value;
    }
    rstd[row] = 1 / std::sqrt(static_cast<float>(squares / static_cast<double>(columns)) + epsilon);

    const bool drops_tail = has_tail_bug && columns > kFloatsPerBlock;
    const std::size_t stored = drops_tail ? columns - (columns % kFloatsPerBlock) : columns;
    for (std::size_t j = 0; j < stored; ++j) y[first + j] = (z[j] * rstd[row] * gamma[j]) + beta[j];
  }
};

void run_case(const std::filesystem::path& folder, bool has_tail_bug) {
  const auto tiling = read<std::uint32_t>(folder / "input/input_tiling.bin");
  DeepNorm kernel{.x = read<float>(folder / "input/x.bin"),
                  .gx = read<float>(folder / "input/gx.bin"),
                  .beta = read<float>(folder / "input/beta.bin"),
                  .gamma = read<float>(folder / "input/gamma.bin"),
                  .alpha = static_cast<float>(std::stod(variable("NPUREF_ATTR_ALPHA"))),
                  .epsilon = static_cast<float>(std::stod(variable("NPUREF_ATTR_EPSILON"))),
                  .has_tail_bug = has_tail_bug,
                  .mean = std::vector<float>(tiling[kRows]),
                  .rstd = std::vector<float>(tiling[kRows]),
                  .y = std::vector<float>(std::size_t{tiling[kRows]} * tiling[kColumns])};
  for (std::size_t core = 0; core < tiling[kCores]; ++core) {
    const std::size_t rows = tiling[core + 1 == tiling[kCores] ? kRowsOfLastCore : kRowsPerCore];
    const std::size_t first = core * tiling[kRowsPerCore];
    for (std::size_t row = first; row < first + rows; ++row) kernel.normalise(row);
  }
  write(folder / "output/mean.bin", kernel.mean);
  write(folder / "output/rstd.bin", kernel.rstd);
  write(folder / "output/y.bin", kernel.y);
}

}  // namespace

int main(int argc, char** argv) try {
  if (variable("NPUREF_CASE_DIR").empty()) {
    std::cerr << "run this with: npuref test LIST --format bin --exec " << argv[0] << "\n";
    return EXIT_FAILURE;
  }
  if (variable("NPUREF_OP") != "deep_norm" || variable("NPUREF_DTYPE") != "f32" ||
      variable("NPUREF_TILING_KEY").empty()) {
    std::cerr << "this kernel takes f32 deep_norm with a tiling only\n";
    return kSkipStatus;
  }
  run_case(variable("NPUREF_CASE_DIR"), argc > 1 && std::string_view(argv[1]) == "--tail-bug");
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return EXIT_FAILURE;
}
