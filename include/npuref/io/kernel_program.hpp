#pragma once

#include <functional>
#include <string>

#include <npuref/cases/test.hpp>
#include <npuref/io/tensor_file.hpp>

// A kernel that is a program of its own, and the files of a trial, as `docs/testing-kernels.md`
// lays them out.
namespace npuref {

struct KernelProgram {
  /// Run by `/bin/sh` once for each case. The case's directory is `$1` and `$NPUREF_CASE_DIR`;
  /// nothing of a case ever becomes part of this text.
  std::string command;
  FileFormat format = FileFormat::npy;  ///< Of the inputs. Outputs may come in either.
  double timeout_seconds = 60;
  /// Where each case gets a new directory, which is removed when the case ends. By default,
  /// `$TMPDIR`.
  std::string work_folder = {};
  /// Polled while the program runs; true kills it and ends the test.
  std::function<bool()> interrupted = {};
};

/// The program as a kernel for `test_cases`. Its exit status is 0 once it has written its outputs,
/// or 77 to skip the case. @throws Error for a blank command or a timeout that is not positive.
[[nodiscard]] Kernel kernel_of(KernelProgram program);

/// For `TestOptions::keep`: writes the trial's inputs, goldens, outputs and case into a new
/// directory under `parent`, and gives its path. No file that exists is touched.
std::string keep_trial(const Trial& trial, const std::string& parent,
                       FileFormat format = FileFormat::npy);

}  // namespace npuref
