#include "simd/dispatch.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <functional>

#include <npuref/runtime.hpp>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "simd/elementwise.hpp"

namespace npuref {
namespace {

struct Isa {
  std::string_view name;
  std::int64_t targets;
  int vector_bits;
};

// Best first. The build disables every other Highway target.
constexpr auto kIsas = std::to_array<Isa>({{"avx512", HWY_AVX3, 512},
                                           {"avx2", HWY_AVX2, 256},
                                           {"sse4", HWY_SSE4, 128},
                                           {"neon", HWY_NEON, 128},
                                           {"scalar", HWY_EMU128 | HWY_SCALAR, 0}});

std::int64_t usable_targets(const Isa& isa) {
  // Highway reports NEON only with the AES extension. No kernel uses AES, and AArch64 always has
  // NEON.
  static const std::int64_t supported =
      hwy::SupportedTargets() | HWY_STATIC_TARGET | HWY_NEON | HWY_EMU128 | HWY_SCALAR;
  return isa.targets & supported & HWY_TARGETS;
}

class Choice {
 public:
  Choice() {
    const char* cap = std::getenv("NPUREF_ISA");
    choose(cap == nullptr ? "" : cap);
  }

  void choose(std::string_view cap) {
    std::string name = lowercase(trimmed(cap));
    if (name == "avx3") name = "avx512";  // Highway's name for it.
    const auto* isa = name.empty() ? kIsas.begin() : std::ranges::find(kIsas, name, &Isa::name);
    if (isa == kIsas.end()) {
      fail("'{}' is not an instruction set; set NPUREF_ISA to one of {}", cap,
           listed(kIsas, std::mem_fn(&Isa::name)));
    }
    while (isa != kIsas.end() && usable_targets(*isa) == 0) ++isa;
    // A build whose flags assume a newer processor has nothing below that.
    if (isa == kIsas.end()) return choose("");
    target_.Update(usable_targets(*isa));
    isa_ = isa;
  }

  [[nodiscard]] const hwy::ChosenTarget& target() const { return target_; }
  [[nodiscard]] const Isa& isa() const { return *isa_; }

 private:
  hwy::ChosenTarget target_;
  std::atomic<const Isa*> isa_ = nullptr;
};

Choice& choice() {
  static Choice instance;
  return instance;
}

}  // namespace

const hwy::ChosenTarget& simd::chosen_target() { return choice().target(); }

int simd::vector_bits() { return choice().isa().vector_bits; }

std::string_view active_isa() { return choice().isa().name; }

void cap_isa(std::string_view isa) { choice().choose(isa); }

std::vector<std::string_view> available_isas() {
  std::vector<std::string_view> names;
  for (const Isa& isa : kIsas) {
    if (usable_targets(isa) != 0) names.push_back(isa.name);
  }
  return names;
}

}  // namespace npuref
