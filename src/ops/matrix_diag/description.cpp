#include <npuref/ops/matrix_diag.hpp>

#include "core/fail.hpp"
#include "operator/typed.hpp"
#include "ops/builtin_operators.hpp"
#include "ops/matrix_diag/edge_cases.hpp"
#include "ops/matrix_diag/plan.hpp"
#include "ops/matrix_diag/reference.hpp"
#include "ops/matrix_diag/tile_loop.hpp"

namespace npuref {
namespace ops::matrix_diag {
namespace {

constexpr std::size_t kX = 0;
constexpr std::size_t kY = 0;

Signature make_signature() {
  using enum DType;
  return {.name = "matrix_diag",
          .summary = "Puts each row of x on the diagonal of a matrix of zeros",
          .inputs = {{.name = "x",
                      .summary = "[..., n], of any dtype: the diagonals",
                      .shape = "[..., n]"}},
          .outputs = {{.name = "y",
                       .summary = "[..., n, n], of x's dtype: the matrices",
                       .shape = "[..., n, n]"}},
          .dtypes = {f32, f16, bf16, f64, i8, u8, i16, u16, i32, u32, i64, u64, boolean, c64,
                     f8e4m3, f8e5m2, hif8},
          .families = {SocFamily::ascend950}};
}

Sizes get_sizes(const TensorView& x) {
  const std::int64_t side = x.shape()[x.shape().rank() - 1];
  return {.matrices = side == 0 ? 0 : x.elements() / side,
          .side = side,
          .element_bytes = size_bytes(x.dtype())};
}

Sizes get_device_sizes(const BoundCall& call) {
  const Sizes sizes = get_sizes(call.input(kX));
  if (sizes.rows() == 0) {
    fail<NoPlanError>(
        "x has shape {}, and the vendor's planner rejects an empty tensor; use run, golden or "
        "check",
        to_string(call.input(kX).shape()));
  }
  return sizes;
}

void warn_of_vendor_kernel(const DiagPlan& plan, Simulation& simulation) {
  if (const auto wrap = find_index_overflow(plan)) simulation.report_vendor_hazard("y", *wrap);
  if (plan.strategy == Strategy::scatter_large && plan.tiles.last < plan.tiles.size) {
    simulation.report_vendor_hazard(
        "x", fmt::format("the vendor's kernel reads a whole block's diagonal even for the last, "
                         "narrower block: {} bytes past the end of x, which it does not use",
                         (plan.tiles.size - plan.tiles.last) * plan.sizes.element_bytes));
  }
}

void simulate_kernel(const BoundCall& call, Simulation& simulation, const Outputs& outputs) {
  const DiagPlan decoded = decode_tiling(get_device_sizes(call), simulation);
  if (sim::Launch* const launch = simulation.start_launch(decoded.split.cores)) {
    warn_of_vendor_kernel(decoded, simulation);
    launch_tile_loops(decoded, *launch, call.input(kX), outputs[kY]);
  }
}

Locator make_element_locator(const BoundCall& call, const Tiling* tiling) {
  const Sizes sizes = get_sizes(call.input(kX));
  if (sizes.rows() == 0) return [](std::size_t, std::int64_t) { return ElementLocation{}; };
  const DiagPlan located =
      tiling == nullptr ? make_plan(sizes, call.call().platform())
                        : decode_executable_plan(*tiling, [&](TilingDataValidator& validator) {
                            return decode_tiling(sizes, validator);
                          });
  return [located](std::size_t /*output*/, std::int64_t index) {
    return locate_element(located, index);
  };
}

OperatorParts make_parts() {
  return {.cpu_kernel =
              [](const BoundCall& call, const Outputs& outputs) {
                run_kernel(get_sizes(call.input(kX)), call.call().platform(), call.input(kX),
                           outputs[kY]);
              },
          .planner =
              [](const BoundCall& call) {
                const Platform& platform = call.call().platform();
                return explain(make_plan(get_device_sizes(call), platform), platform);
              },
          .device_kernel = make_device_kernel(simulate_kernel),
          .locator = make_element_locator,
          .edge_cases = list_diag_edge_cases,
          .tiling_layouts =
              [](const BoundCall& call, std::int64_t tiling_key) {
                const std::optional<Strategy> strategy = find_strategy(tiling_key);
                return std::vector{strategy ? get_layout(*strategy) : plan(call).tiling.layout()};
              },
          .streamed_reference =
              [](const BoundCall& call) {
                return make_reference(call.input(kX), get_sizes(call.input(kX)).side);
              },
          .supports_dry_run = true};
}

}  // namespace
}  // namespace ops::matrix_diag

const Operator& ops::get_matrix_diag() {
  static const Operator& op =
      make_builtin_operator(matrix_diag::make_signature(), matrix_diag::make_parts());
  return op;
}

MatrixDiagArgs::operator Call() const {
  Call call = call_with(ops::get_matrix_diag(), x);
  call.set_platform(platform);
  return call;
}

Tensor matrix_diag(const MatrixDiagArgs& args) { return run(args)[ops::matrix_diag::kY]; }

void matrix_diag(const MatrixDiagArgs& args, const MatrixDiagOutputs& outputs) {
  run_into(args, outputs.y);
}

}  // namespace npuref
