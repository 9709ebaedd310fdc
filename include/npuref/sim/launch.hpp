#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include <npuref/platform.hpp>
#include <npuref/sim/core.hpp>
#include <npuref/sim/report.hpp>
#include <npuref/tensor.hpp>

namespace npuref::sim {

/// The state of an output before the kernel starts.
enum class Initially : std::uint8_t {
  unwritten,  ///< The kernel must write every byte.
  zeroed,     ///< The launcher clears it, so the kernel may add to it or leave parts alone.
  given,      ///< It holds the caller's data, which the kernel updates in place.
};

/// The part of the UB that a SIMT kernel must leave to the data cache.
inline constexpr std::int64_t kSimtCacheBytes = 32768;

struct LaunchOptions {
  /// UB that the kernel may use beyond the size that the platform reports; less, if negative.
  std::int64_t spare_ub_bytes = 0;
  /// The kernel runs SIMT threads, whose data cache takes `kSimtCacheBytes` of UB.
  bool simt = false;
  /// A core is taken to loop forever once it has moved, in one phase, 16 MiB plus this many times
  /// the bytes of all tensors. A step counts as at least one block.
  std::int64_t most_passes = 1024;
  ExecutionMode mode = ExecutionMode::simulate;
};

class LaunchState;

/// One kernel launch on the simulated NPU: register tensors, run phases, then take the report.
class Launch {
 public:
  /// @throws Error unless the platform is valid and `block_dim` is from 1 to `limits::kCores`.
  Launch(const Platform& platform, std::int64_t block_dim, const LaunchOptions& options = {});
  ~Launch();
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  /// The caller keeps each tensor's memory alive while phases run.
  /// @throws Error if a tensor has no data, unless this is a dry run; if it exceeds 2^46 bytes; or
  /// if, in a simulation, one that can be written overlaps another.
  Global input(std::string_view name, const TensorView& tensor);
  Global output(std::string_view name, const MutableTensorView& tensor,
                Initially initially = Initially::unwritten);
  /// Memory that starts undefined and need not be written.
  Global workspace(std::string_view name, const MutableTensorView& tensor);

  /// For a dry run: tensors without data. As templates, these leave `{}` meaning an absent view.
  template <std::same_as<TensorSpec> Spec = TensorSpec>
  Global input(std::string_view name, const Spec& spec) {
    return input(name, TensorView(nullptr, spec.dtype, spec.shape));
  }
  template <std::same_as<TensorSpec> Spec = TensorSpec>
  Global output(std::string_view name, const Spec& spec,
                Initially initially = Initially::unwritten) {
    return output(name, MutableTensorView(nullptr, spec.dtype, spec.shape), initially);
  }
  template <std::same_as<TensorSpec> Spec = TensorSpec>
  Global workspace(std::string_view name, const Spec& spec) {
    return workspace(name, MutableTensorView(nullptr, spec.dtype, spec.shape));
  }

  /// Runs `kernel` once on every core, as oneTBB tasks, and joins them. Once a core has been
  /// stopped by a fault, later phases are skipped. The kernel's own exceptions pass through.
  /// @throws Error in `ExecutionMode::direct`, for an instruction that cannot be executed.
  void phase(const std::function<void(Core&)>& kernel);
  /// As above, for a phase that takes about as long as moving `work_bytes` in cache. That decides
  /// whether threads are worth waking; by default it is twice the bytes of all tensors.
  void phase(const std::function<void(Core&)>& kernel, std::int64_t work_bytes);

  [[nodiscard]] bool is_dry_run() const;
  [[nodiscard]] Report finish();

 private:
  /// Holds `*state_` and, if they are few, its tensors and cores, so that a small launch in
  /// `ExecutionMode::direct` does not allocate.
  alignas(64) std::array<std::byte, 4096> storage_;
  LaunchState* state_;
};

}  // namespace npuref::sim
