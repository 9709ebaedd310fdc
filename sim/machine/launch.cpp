#include <npuref/sim/launch.hpp>

#include <algorithm>
#include <atomic>
#include <bitset>
#include <exception>
#include <forward_list>
#include <limits>
#include <memory>
#include <mutex>
#include <utility>

#include <npuref/limits.hpp>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "sim/machine/core_state.hpp"
#include "sim/sanitizer/load_balance.hpp"
#include "simd/memory_ops.hpp"

namespace npuref::sim {
namespace {

void clear_tensor(const MutableTensorView& tensor) {
  constexpr std::int64_t kChunkBytes = std::int64_t{1} << 20;
  const std::int64_t bytes = tensor.bytes();
  const bool stream = simd::should_stream(bytes);
  parallel_for(ceil_div(bytes, kChunkBytes), bytes, [&](std::int64_t chunk_index) {
    const std::int64_t begin = chunk_index * kChunkBytes;
    simd::zero_bytes(tensor.data() + begin, std::min(kChunkBytes, bytes - begin), stream);
    if (stream) simd::finish_streaming();
  });
}

void require_no_overlap(std::string_view name, const std::byte* data, std::int64_t bytes,
                        TensorRole role, std::span<const GlobalTensor> others) {
  const auto address = reinterpret_cast<std::uintptr_t>(data);
  const std::uintptr_t end = address + bytes;
  for (const GlobalTensor& other : others) {
    const auto other_address = reinterpret_cast<std::uintptr_t>(other.data);
    if (other_address < end && address < other_address + other.bytes && other.bytes != 0 &&
        (role != TensorRole::input || other.role != TensorRole::input)) {
      fail(
          "{} overlaps {} in memory, which would hide races; register it once, as an output "
          "that is Initially::given",
          name, other.name);
    }
  }
}

}  // namespace

class LaunchState {
 public:
  /// `arena` serves the first allocations.
  LaunchState(const Platform& platform, std::int64_t block_dim, const LaunchOptions& options,
              std::span<std::byte> arena)
      : arena_(arena.data(), arena.size()),
        machine_{.platform = platform,
                 .block_dim = block_dim,
                 .mode = options.mode,
                 .tensors = std::pmr::vector<GlobalTensor>(&arena_)},
        max_pass_count_(is_direct() ? std::numeric_limits<std::int64_t>::max()
                                    : std::max<std::int64_t>(options.most_passes, 0)),
        cores_(block_dim, &arena_) {
    constexpr std::size_t kTypicalTensorCount = 16;
    machine_.tensors.reserve(kTypicalTensorCount);
    machine_.ub_bytes =
        std::clamp<std::int64_t>(platform.ub_bytes + clamp_size(options.spare_ub_bytes) -
                                     (options.simt ? kSimtCacheBytes : 0),
                                 0, 2 * limits::kUbBytes);
  }

  [[nodiscard]] bool is_direct() const { return machine_.mode == ExecutionMode::direct; }
  [[nodiscard]] bool is_dry_run() const { return machine_.mode == ExecutionMode::dry_run; }

  template <class View>
  Global add_tensor(std::string_view name, const View& tensor, TensorRole role, bool is_defined) {
    constexpr std::int64_t kMaxTensorBytes = std::int64_t{1} << 46;  // Well within `clamp_size`.
    const DType dtype = tensor.present() ? tensor.dtype() : DType::u8;
    const std::int64_t element_bytes = size_bytes(dtype);
    const std::int64_t bytes = tensor.present() ? tensor.elements() * element_bytes : 0;
    if (bytes > kMaxTensorBytes) {
      fail("{} has {} bytes, but a launch takes tensors of at most {}; use a smaller shape", name,
           bytes, kMaxTensorBytes);
    }
    if (bytes != 0 && !is_dry_run()) {
      const auto address = reinterpret_cast<std::uintptr_t>(tensor.data());
      if (address == 0 || (address & (element_bytes - 1) & 3) != 0) {
        fail(
            "{} is {} but has no aligned data; give it memory of that type, or use "
            "ExecutionMode::dry_run",
            name, to_string(tensor.spec()));
      }
      if (!is_direct()) require_no_overlap(name, tensor.data(), bytes, role, machine_.tensors);
    }
    // `execute_instruction` rejects writes to an input.
    std::byte* const data =
        is_dry_run() && role != TensorRole::input ? nullptr : const_cast<std::byte*>(tensor.data());
    TensorShadow* const shadow =
        is_direct() ? nullptr
                    : &shadows_.emplace_front(ByteSetLayout{bytes, is_dry_run()}, role, is_defined);
    char* const text = static_cast<char*>(arena_.allocate(name.size(), 1));
    machine_.tensors.push_back(
        {{text, name.copy(text, name.size())}, data, bytes, element_bytes, dtype, role, shadow});
    tensor_bytes_ += bytes;
    may_accumulate_ = may_accumulate_ || (is_defined && role != TensorRole::input);
    return {static_cast<std::int32_t>(machine_.tensors.size() - 1)};
  }

  [[nodiscard]] std::int64_t get_tensor_bytes() const { return tensor_bytes_; }

  void run_phase(const std::function<void(Core&)>& kernel, std::int64_t work_bytes) {
    // A dry run's copy takes as long as moving a few hundred bytes, and stands for many KiB.
    constexpr std::int64_t kDryRunSpeedup = 64;
    constexpr std::int64_t kMinBudgetBytes = std::int64_t{16} << 20;
    if (is_stopped_) return;
    if (phase_count_++ > 0) check_resident_cores();
    machine_.budget_bytes =
        kMinBudgetBytes + capped_product(max_pass_count_, tensor_bytes_ + (is_direct() ? 1 : 0));
    machine_.streams_writes = !is_dry_run() && simd::should_stream(tensor_bytes_);
    is_stopped_ = true;  // Remains set if this phase throws.
    run_cores(kernel, is_dry_run() ? work_bytes / kDryRunSpeedup : work_bytes);
    may_accumulate_ = true;
    for (std::int32_t id = 0; !is_direct() && id < std::ssize(machine_.tensors); ++id) {
      GlobalTensor& tensor = machine_.tensors[id];
      // What one core reads of an output may be what another wrote and will overwrite.
      if (is_dry_run() && tensor.shadow->was_read()) {
        for (CoreState& core : cores_) core.flush_writes({id});
      }
      tensor.shadow->finish_phase(tensor.name, findings_);
    }
    for (const CoreState& core : cores_) {
      if (core.get_exception()) std::rethrow_exception(core.get_exception());
    }
    is_stopped_ = std::ranges::any_of(cores_, &CoreState::is_stopped);
    if (!is_stopped_) check_barrier();
  }

  [[nodiscard]] Report make_report() {
    Report report{.mode = machine_.mode};
    report.cores.reserve(cores_.size());
    for (const CoreState& core : cores_) {
      report.cores.push_back(core.get_usage());
      for (const auto field : {&Traffic::moved_bytes, &Traffic::padding_bytes,
                               &Traffic::reread_bytes, &Traffic::copies}) {
        report.traffic.*field += core.get_traffic().*field;
      }
    }
    if (is_direct()) return report;
    FindingLog findings = findings_;
    for (const GlobalTensor& tensor : machine_.tensors) {
      report.traffic.reread_bytes -= tensor.shadow->count_distinct_read_bytes();
      if (!is_stopped_) tensor.shadow->report_unwritten(tensor.name, findings);
    }
    if (is_dry_run()) {
      report_duplicate_writes(findings);
      if (!is_stopped_) report_load_imbalance(report.cores, machine_.platform, findings);
    }
    report.findings = findings.get_sorted_findings();
    return report;
  }

 private:
  /// Runs the cores in parallel, and retires them in index order.
  void run_cores(const std::function<void(Core&)>& kernel, std::int64_t work_bytes) {
    if (is_direct() && !may_accumulate_) {
      // These cores leave nothing behind, so each thread can keep its range of them, and its cache.
      parallel_for(machine_.block_dim, work_bytes,
                   [&](std::int64_t index) { cores_[index].run_phase(machine_, index, kernel); });
      for (CoreState& core : cores_) core.retire_phase(findings_);
      return;
    }
    std::atomic<std::int64_t> started_count = 0;
    std::mutex mutex;  // Guards the three variables below.
    std::bitset<limits::kCores + 1> is_finished;
    std::int64_t retired_count = 0;
    bool is_retiring = false;
    parallel_for(machine_.block_dim, work_bytes, [&](std::int64_t) {
      // Cores start in index order, so that few finished ones hold memory until they retire.
      const std::int64_t index = started_count++;
      cores_[index].run_phase(machine_, index, kernel);
      // One thread at a time retires cores; the others proceed to further cores.
      std::unique_lock lock(mutex);
      is_finished[index] = true;
      if (std::exchange(is_retiring, true)) return;
      for (; is_finished[retired_count]; ++retired_count) {
        lock.unlock();
        cores_[retired_count].retire_phase(findings_);
        lock.lock();
      }
      is_retiring = false;
    });
  }

  void report_duplicate_writes(FindingLog& findings) {
    parallel_for(machine_.block_dim, tensor_bytes_ >> 10, [&](std::int64_t index) {
      for (std::int32_t id = 0; id < std::ssize(machine_.tensors); ++id) {
        cores_[index].flush_writes({id});
      }
    });
    for (const CoreState& core : cores_) core.report_duplicate_writes(findings);
  }

  void check_resident_cores() {
    if (machine_.block_dim <= machine_.platform.cores || std::exchange(has_hung_, true)) return;
    findings_.add("block dim", {},
                  make_finding(FindingKind::barrier_mismatch, {},
                               fmt::format("a barrier waits for {} cores, but only {} can run at "
                                           "once, so the kernel hangs; lower the block dim",
                                           machine_.block_dim, machine_.platform.cores)));
  }

  void check_barrier() {
    constexpr auto kIsWaiting = &CoreState::is_at_barrier;
    const auto waiting = std::ranges::find_if(cores_, kIsWaiting);
    const auto absent = std::ranges::find_if_not(cores_, kIsWaiting);
    if (waiting == cores_.end()) return;
    check_resident_cores();
    if (absent == cores_.end()) return;
    const std::int64_t waiting_index = waiting->get_site().core_index;
    Finding finding = make_finding(
        FindingKind::barrier_mismatch, {},
        fmt::format("never reaches the barrier of phase {}, where core {} waits forever; idle "
                    "cores must attend too",
                    phase_count_ - 1, waiting_index));
    finding.other_core = waiting_index;
    finding.occurrences = machine_.block_dim - std::ranges::count_if(cores_, kIsWaiting);
    findings_.add("absent", absent->get_site(), std::move(finding));
  }

  std::pmr::monotonic_buffer_resource arena_;
  std::forward_list<TensorShadow> shadows_;
  Machine machine_;
  std::int64_t max_pass_count_;
  std::int64_t tensor_bytes_ = 0;
  std::pmr::vector<CoreState> cores_;
  FindingLog findings_;
  std::int64_t phase_count_ = 0;
  bool is_stopped_ = false;
  bool has_hung_ = false;
  bool may_accumulate_ = false;  ///< Whether GM has defined bytes that cores could add to.
};

Launch::Launch(const Platform& platform, std::int64_t block_dim, const LaunchOptions& options) {
  validate(platform);
  if (block_dim < 1 || block_dim > limits::kCores) {
    fail("the block dim is {}; give a count from 1 to {}", block_dim, limits::kCores);
  }
  if (options.mode > ExecutionMode::dry_run) {
    fail("the mode is {}; give an enumerator of ExecutionMode", std::to_underlying(options.mode));
  }
  static_assert(sizeof(LaunchState) + sizeof(CoreState) + 20 * sizeof(GlobalTensor) <=
                sizeof(storage_));
  state_ = new (storage_.data())
      LaunchState(platform, block_dim, options, std::span(storage_).subspan(sizeof(LaunchState)));
}

Launch::~Launch() { std::destroy_at(state_); }

Global Launch::input(std::string_view name, const TensorView& tensor) {
  return state_->add_tensor(name, tensor, TensorRole::input, true);
}

Global Launch::output(std::string_view name, const MutableTensorView& tensor, Initially initially) {
  const Global global =
      state_->add_tensor(name, tensor, TensorRole::output, initially != Initially::unwritten);
  if (initially == Initially::zeroed && tensor.present() && !state_->is_dry_run()) {
    clear_tensor(tensor);
  }
  return global;
}

Global Launch::workspace(std::string_view name, const MutableTensorView& tensor) {
  return state_->add_tensor(name, tensor, TensorRole::workspace, false);
}

void Launch::phase(const std::function<void(Core&)>& kernel) {
  state_->run_phase(kernel, 2 * state_->get_tensor_bytes());
}

void Launch::phase(const std::function<void(Core&)>& kernel, std::int64_t work_bytes) {
  state_->run_phase(kernel, work_bytes);
}

bool Launch::is_dry_run() const { return state_->is_dry_run(); }

Report Launch::finish() { return state_->make_report(); }

}  // namespace npuref::sim
