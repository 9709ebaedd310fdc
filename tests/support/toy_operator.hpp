#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/parallel.hpp"
#include "operator/operator.hpp"
#include "operator/reference.hpp"
#include "tiling/planning.hpp"

namespace npuref::test {

/// An operator with one output of each kind that the oracle knows, simple enough to work by hand.
///
/// For f32 x: `third` = x / 3, bounded by 1e-6 of its size; `copy` = x; and `flags` = 0x0A, of
/// which the high four bits, and the whole first and last elements, are undefined.
class ToyOperator {
 public:
  [[nodiscard]] static Call call(const TensorView& x) {
    static const auto op = make_operator(
        {.name = "toy",
         .inputs = {{"x", "any shape"}},
         .outputs = {{.name = "third", .aliases = {"y"}},
                     {"copy"},
                     {.name = "flags", .dtypes = {DType::u8}}},
         .families = {SocFamily::ascend910b}},
        {.cpu_kernel = run_kernel,
         .locator =
             [](const BoundCall& bound, const Tiling* /*tiling*/) {
               return [end = bound.input(0).elements()](std::size_t /*output*/,
                                                        std::int64_t /*index*/) {
                 return ElementLocation{.core = 0, .burst_end = end};
               };
             },
         .streamed_reference =
             [](const BoundCall& bound) { return std::make_unique<Answer>(bound.input(0)); }});
    return Call(*op).set_input("x", x);
  }

 private:
  class Answer final : public Reference {
   public:
    explicit Answer(const TensorView& x) : x_(x.values<float>()) {}

    void stream(const ReferenceOptions& options,
                FunctionRef<void(const ReferenceBlock&)> sink) const override {
      const std::int64_t elements = std::ssize(x_);
      const Partition blocks = Partition::by_size(elements, 1500);
      parallel_for(blocks.chunk_count, std::int64_t{1} << 30, [&](std::int64_t piece) {
        const auto [first, count] = blocks[piece];
        std::vector<double> values;
        std::vector<double> bounds;
        for (const double x : x_.subspan(first, count)) {
          values.push_back(x / 3);
          const double scale = options.intermediates == DType::f32 ? 1e-6 : 1e-2;
          bounds.push_back(std::isfinite(x) ? scale * std::abs(x / 3) : 0);
        }
        sink({.output = 0,
              .first = first,
              .count = count,
              .values = values.data(),
              .bounds = options.with_bounds ? bounds.data() : nullptr});
        sink({.output = 1,
              .first = first,
              .count = count,
              .bytes = std::as_bytes(x_.subspan(first)).data()});
      });
      if (elements <= 2) return;
      const std::vector flags(elements, std::byte{0x5A});
      const std::vector defined(elements, std::byte{0x0F});
      sink({.output = 2,
            .first = 1,
            .count = elements - 2,
            .bytes = flags.data(),
            .defined_bits = defined.data()});
    }

   private:
    std::span<const float> x_;
  };

  static void run_kernel(const BoundCall& call, const Outputs& outputs) {
    const auto x = call.input(0).values<float>();
    std::ranges::transform(x, outputs[0].values<float>().begin(), [](float v) { return v / 3; });
    std::copy_n(call.input(0).data(), call.input(0).bytes(), outputs[1].data());
    std::ranges::fill(outputs[2].values<std::uint8_t>(), 0x0A);
  }
};

}  // namespace npuref::test
