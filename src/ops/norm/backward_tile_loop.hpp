#pragma once

#include <array>

#include "ops/norm/backward_kernel.hpp"
#include "ops/norm/buffers.hpp"
#include "ops/norm/operand.hpp"

namespace npuref::norm {

[[nodiscard]] inline Gradient get_gradient_kind(const BackwardRoles& roles, const RowPlan& plan) {
  if (roles.da) return Gradient::scaled;
  return roles.dsum || plan.offset_first ? Gradient::general : Gradient::plain;
}

/// What all cores of a backward launch share.
struct BackwardContext {
  BackwardContext(const BackwardProblem& backward, const RowPlan& row_plan,
                  const OperandBinder& binder, bool streaming)
      : problem(backward),
        plan(row_plan),
        kernels(get_backward_kernels(backward.call->input(backward.roles.dy).dtype(),
                                     get_gradient_kind(backward.roles, row_plan))),
        stream(streaming),
        dy(binder.bind_input(backward.roles.dy, backward.shape.columns)),
        a(binder.bind_input(backward.roles.a, backward.shape.columns)),
        b(binder.bind_input(backward.roles.b, backward.shape.columns)),
        dsum(binder.bind_input(backward.roles.dsum, backward.shape.columns)),
        gamma(binder.bind_input(backward.roles.gamma, 0)),
        mean(binder.bind_input(backward.roles.mean, 1)),
        rstd(binder.bind_input(backward.roles.rstd, 1)),
        dz(binder.bind_output(backward.roles.dz, backward.shape.columns)),
        da(binder.bind_output(backward.roles.da, backward.shape.columns)),
        dgamma(binder.bind_output(backward.roles.dgamma, 0)),
        dbeta(binder.bind_output(backward.roles.dbeta, 0)) {}

  const BackwardProblem& problem;
  const RowPlan& plan;
  BackwardKernels kernels;
  bool stream;
  Operand dy, a, b, dsum, gamma, mean, rstd, dz, da, dgamma, dbeta;
};

/// The two values that a row's sums yield.
struct RowCoefficients {
  float slope = 0;
  float offset = 0;
};

/// A tile's part in dgamma and dbeta.
struct TileSums {
  IndexRange columns;
  bool is_first = false;  ///< Its core has added nothing to these columns yet.
  std::int64_t rows = 1;
};

/// What the passes over a chunk fetch while they compute.
enum class Fetch : std::uint8_t { nothing, next_row, chunk_below };

/// For a pass that leaves dgamma and dbeta to another.
struct NoColumnSums {
  static ColumnSums open(const TileSums& /*tile*/) { return {}; }
  static void close(const TileSums& /*tile*/) {}
};

/// One core's part of the backward computation.
///
/// Each tile's rows are summed from zero, in order, and that sum is added to the core's own. Where
/// those sums live is up to `Sums`: `open` says where the kernel puts a tile's, and `close` adds
/// it.
class BackwardTileLoop {
 public:
  BackwardTileLoop(const BackwardContext& context, sim::TileCore& core)
      : context_(context),
        core_(core),
        ub_(allocate_buffers(core, context.problem, context.plan)),
        columns_{0, context.problem.shape.columns},
        scale_(-reciprocal(columns_.count)),
        group_rows_(group_rows(columns_.count)) {}

  [[nodiscard]] sim::Buffer get_buffer(backward_buffer::Index index) const { return ub_[index]; }

  /// Processes the rows of the plan's core `core_index`.
  template <class Sums>
  void run(std::int64_t core_index, Sums& sums) {
    const IndexRange core_rows = context_.plan.cores[core_index];
    if (context_.plan.splits_rows()) {
      const Fetch fetch = fetches_next_row(3 * context_.dy.element_bytes * columns_.count)
                              ? Fetch::next_row
                              : Fetch::nothing;
      for (std::int64_t row = core_rows.begin; row < core_rows.end(); ++row) {
        core_.next_tile();
        const RowCoefficients coefficients = compute_coefficients([&](std::int64_t chunk) {
          return reduce_chunk(row, {context_.plan.chunks[chunk], row == core_rows.begin}, sums,
                              fetch);
        });
        for (std::int64_t chunk = 0; chunk < context_.plan.chunks.chunk_count; ++chunk) {
          emit_chunk(row, context_.plan.chunks[chunk], coefficients, fetch);
        }
      }
      return;
    }
    const std::byte* gamma = load_gamma(columns_);
    const Partition tiles = context_.plan.tiles(core_index);
    for (std::int64_t tile = 0; tile < tiles.chunk_count; ++tile) {
      const TileSums part{columns_, tile == 0, tiles[tile].count};
      process_rows({core_rows.begin + tiles[tile].begin, tiles[tile].count}, gamma,
                   sums.open(part));
      sums.close(part);
    }
  }

  /// A split row's coefficients, given `get_sums(chunk)`.
  template <class GetSums>
  RowCoefficients compute_coefficients(const GetSums& get_sums) const {
    RowCoefficients totals;
    for (std::int64_t chunk = 0; chunk < context_.plan.chunks.chunk_count; ++chunk) {
      const RowCoefficients sums = get_sums(chunk);
      totals.slope += sums.slope;
      totals.offset += sums.offset;
    }
    return {totals.slope * scale_, totals.offset * scale_};
  }

  /// The first pass over one chunk. It gives the chunk's two row sums.
  template <class Sums>
  RowCoefficients reduce_chunk(std::int64_t row, const TileSums& part, Sums& sums, Fetch fetch) {
    const GradientSources sources = load_sources({row, 1}, part.columns, load_gamma(part.columns));
    RowCoefficients chunk;
    if (!core_.is_dry_run()) {
      context_.kernels.reduce(sources, {1, part.columns.count}, {&chunk.slope, &chunk.offset},
                              sums.open(part),
                              make_chunk_prefetcher(sources, {}, part.columns, fetch, kReducePart));
    }
    sums.close(part);
    return chunk;
  }

  /// The second pass over one chunk.
  void emit_chunk(std::int64_t row, IndexRange columns, RowCoefficients coefficients, Fetch fetch) {
    const GradientSources sources = load_sources({row, 1}, columns, load_gamma(columns));
    const GradientTargets targets = stage_targets({row, 1}, columns);
    if (!core_.is_dry_run()) {
      context_.kernels.emit(
          sources, {1, columns.count}, {&coefficients.slope, &coefficients.offset}, targets,
          make_chunk_prefetcher(sources, targets.dsum, columns, fetch, kEmitPart));
    }
    store_targets({row, 1}, columns);
  }

 private:
  static constexpr Part kReducePart = {0, 8};
  static constexpr Part kEmitPart = {8, 8};

  void process_rows(IndexRange rows, const std::byte* gamma, ColumnSums sums) {
    core_.next_tile();
    const GradientSources tile_sources = load_sources(rows, columns_, gamma);
    const GradientTargets tile_targets = stage_targets(rows, columns_);
    for (std::int64_t first = 0; first < rows.count && !core_.is_dry_run(); first += group_rows_) {
      const Block block{std::min(group_rows_, rows.count - first), columns_.count};
      const GradientSources sources = tile_sources.from(first);
      const GradientTargets targets = tile_targets.from(first);
      const IndexRange next{block.rows * block.columns, block.rows * block.columns};
      std::array<float, kMaxGroupRows> slopes;
      std::array<float, kMaxGroupRows> offsets;
      const RowTerms terms{slopes.data(), offsets.data()};
      context_.kernels.reduce(sources, block, terms, sums,
                              make_prefetcher(sources, targets.dsum, next, kReducePart));
      sums.is_empty = false;
      for (std::int64_t row = 0; row < block.rows; ++row) {
        slopes[row] *= scale_;
        offsets[row] *= scale_;
      }
      context_.kernels.emit(sources, block, terms, targets,
                            make_prefetcher(sources, targets.dsum, next, kEmitPart));
    }
    store_targets(rows, columns_);
  }

  Prefetcher<4> make_prefetcher(const GradientSources& inputs, sim::InTile dsum, IndexRange next,
                                Part part) const {
    return {{inputs.dy.data, inputs.a.data, inputs.b.data,
             (dsum.data == nullptr ? inputs.b : dsum).data},
            context_.dy.element_bytes,
            next,
            part};
  }

  Prefetcher<4> make_chunk_prefetcher(const GradientSources& inputs, sim::InTile dsum,
                                      IndexRange chunk, Fetch fetch, Part part) const {
    if (fetch == Fetch::nothing) return Prefetcher<4>(this);
    if (fetch == Fetch::chunk_below)
      return make_prefetcher(inputs, dsum, {columns_.count, chunk.count}, part);
    return make_prefetcher(inputs, dsum, {columns_.count - chunk.begin, columns_.count}, part)
        .after(chunk.begin);
  }

  const std::byte* load_gamma(IndexRange columns) {
    return context_.gamma.load(core_, ub_[backward_buffer::gamma], {}, columns).data;
  }

  GradientSources load_sources(IndexRange rows, IndexRange columns, const std::byte* gamma) {
    return {context_.dy.load(core_, ub_[backward_buffer::dy], rows, columns),
            context_.a.load(core_, ub_[backward_buffer::a], rows, columns),
            context_.b.load(core_, ub_[backward_buffer::b], rows, columns),
            context_.mean.load(core_, ub_[backward_buffer::mean], rows, kStatistic),
            context_.rstd.load(core_, ub_[backward_buffer::rstd], rows, kStatistic),
            gamma,
            context_.problem.alpha};
  }

  GradientTargets stage_targets(IndexRange rows, IndexRange columns) {
    return {context_.dsum.load(core_, ub_[backward_buffer::dsum], rows, columns),
            context_.dz.stage(core_, ub_[backward_buffer::dz], rows, columns),
            context_.da.stage(core_, ub_[backward_buffer::da], rows, columns),
            context_.plan.offset_first, context_.stream ? write_buffers_.data() : nullptr};
  }

  void store_targets(IndexRange rows, IndexRange columns) {
    context_.dz.store(core_, ub_[backward_buffer::dz], rows, columns);
    context_.da.store(core_, ub_[backward_buffer::da], rows, columns);
  }

  const BackwardContext& context_;
  sim::TileCore& core_;
  std::array<sim::Buffer, 13> ub_;
  IndexRange columns_;
  float scale_;
  std::int64_t group_rows_;
  std::array<simd::WriteCombiningBuffer, 2> write_buffers_;
};

}  // namespace npuref::norm
