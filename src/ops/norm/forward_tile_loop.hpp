#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/memory.hpp"
#include "core/tasks.hpp"
#include "ops/norm/buffers.hpp"
#include "ops/norm/forward_kernel.hpp"
#include "ops/norm/operand.hpp"
#include "simd/memory_ops.hpp"

namespace npuref::norm {

/// What all cores of a forward launch share. Without `y` it finds the statistics only.
struct ForwardContext {
  const ForwardProblem& problem;
  const RowPlan& plan;
  ForwardKernels kernels;
  bool stream;
  Operand a, b, bias, gamma, beta, y, z, mean, rstd;
};

/// One core's part of the forward computation.
class ForwardTileLoop {
  using Group = std::array<float, kMaxGroupRows>;

 public:
  ForwardTileLoop(const ForwardContext& context, sim::TileCore& core)
      : context_(context),
        core_(core),
        ub_(allocate_buffers(core, context.problem, context.plan)),
        columns_{0, context.problem.shape.columns},
        inverse_columns_(reciprocal(columns_.count)),
        pitch_(work_pitch(context.plan.mode == Mode::streamed ? context.plan.widest_chunk()
                                                              : columns_.count)),
        group_rows_(group_rows(pitch_)),
        work_floats_(group_rows_ * pitch_ + kWidestVector),
        scratch_(4 * (work_floats_ + context.plan.chunks.chunk_count)),
        overflows_cache_(!fetches_next_row(2 * context.b.element_bytes * columns_.count)) {}

  void run() {
    const IndexRange core_rows = context_.plan.cores[core_.index()];
    if (context_.plan.splits_rows()) {
      for (std::int64_t row = core_rows.begin; row < core_rows.end(); ++row) {
        process_split_row({row, 1});
      }
    } else {
      const Normalisation parameters = load_parameters(columns_);
      const Partition tiles = context_.plan.tiles(core_.index());
      for (std::int64_t tile = 0; tile < tiles.chunk_count; ++tile) {
        process_rows({core_rows.begin + tiles[tile].begin, tiles[tile].count}, parameters);
      }
    }
    if (context_.stream) simd::finish_streaming();
  }

 private:
  // Each pass prefetches a fraction of the next block, in proportion to its time.
  static constexpr Part kCombinePart = {0, 6};
  static constexpr Part kSpreadPart = {6, 4};
  static constexpr Part kWritePart = {10, 6};

  void process_rows(IndexRange rows, Normalisation parameters) {
    core_.next_tile();
    const Residual tile = load_residual(rows, columns_);
    const Results results = stage_results(rows, columns_);
    const Statistics statistics = stage_statistics(rows);
    const WorkRows z{scratch_.data<float>(), pitch_};
    for (std::int64_t first = 0; first < rows.count && !core_.is_dry_run(); first += group_rows_) {
      const Block block{std::min(group_rows_, rows.count - first), columns_.count};
      const Residual group{tile.a.from(first), tile.b.from(first), tile.bias.from(first),
                           tile.alpha};
      Group means;
      Group rstds;
      context_.kernels.combine(group, block, z, means.data(),
                               make_prefetcher(group, block, kCombinePart));
      finish_means(means, block.rows);
      context_.kernels.spread(z, block, means.data(), rstds.data(),
                              make_prefetcher(group, block, kSpreadPart));
      finish_rstds(rstds, block.rows);
      write_statistics(statistics, first, block.rows, means, rstds);
      parameters.means = means.data();
      parameters.rstds = rstds.data();
      write_results(z, block, parameters, {results.y.from(first), results.z.from(first)},
                    make_prefetcher(group, block, kWritePart));
    }
    store_statistics(rows);
    store_results(rows, columns_);
  }

  void process_split_row(IndexRange row) {
    core_.next_tile();
    Group mean;
    Group rstd;
    mean[0] = sum_chunks([&](ForwardTileLoop& loop, IndexRange columns) {
      return loop.combine_chunk(row, columns);
    });
    finish_means(mean, 1);
    rstd[0] = sum_chunks([&](ForwardTileLoop& loop, IndexRange columns) {
      float sum = 0;
      const WorkRows z = loop.restore_chunk(row, columns);
      if (core_.is_dry_run()) return sum;
      context_.kernels.spread(z, {1, columns.count}, mean.data(), &sum,
                              loop.prefetch_next_row(columns, kSpreadPart));
      return sum;
    });
    finish_rstds(rstd, 1);
    write_statistics(stage_statistics(row), 0, 1, mean, rstd);
    store_statistics(row);
    if (context_.y.present()) normalise_split_row(row, mean[0], rstd[0]);
  }

  /// A cached row is written at once, a streamed one chunk by chunk.
  void normalise_split_row(IndexRange row, float mean, float rstd) {
    const bool is_cached = context_.plan.mode == Mode::cached;
    const Results row_results = is_cached ? stage_results(row, columns_) : Results{};
    for_each_chunk([&](ForwardTileLoop& loop, std::int64_t chunk) {
      const IndexRange columns = context_.plan.chunks[chunk];
      const WorkRows z = loop.restore_chunk(row, columns);
      Normalisation parameters = load_parameters(columns);
      parameters.means = &mean;
      parameters.rstds = &rstd;
      const std::int64_t offset_bytes = columns.begin * context_.y.element_bytes;
      loop.write_results(z, {1, columns.count}, parameters,
                         is_cached ? Results{row_results.y.from(0, offset_bytes),
                                             row_results.z.from(0, offset_bytes)}
                                   : stage_results(row, columns),
                         loop.prefetch_next_row(columns, kWritePart));
      if (!is_cached) store_results(row, columns);
    });
    if (is_cached) store_results(row, columns_);
  }

  /// Calls `step(loop, chunk)`. In a direct launch, threads share a streamed row, each with a loop
  /// of its own, and a pass over a row that overflows the cache starts where the last one ended.
  template <class Step>
  void for_each_chunk(const Step& step) {
    const std::int64_t count = context_.plan.chunks.chunk_count;
    if (core_.is_direct() && context_.plan.mode == Mode::streamed) {
      return for_each_task(count, 4 * columns_.count, [&](IndexRange task) {
        ForwardTileLoop helper(context_, core_);
        for (std::int64_t chunk = task.begin; chunk < task.end(); ++chunk) step(helper, chunk);
        if (context_.stream) simd::finish_streaming();
      });
    }
    for (std::int64_t index = 0; index < count; ++index) {
      step(*this, is_reversed_ ? count - 1 - index : index);
    }
    if (core_.is_direct() && overflows_cache_) is_reversed_ = !is_reversed_;
  }

  /// The chunks' sums are added in order, whichever way the pass goes.
  template <class ComputeSum>
  float sum_chunks(const ComputeSum& compute_sum) {
    float* sums = scratch_.data<float>() + work_floats_;
    for_each_chunk([&](ForwardTileLoop& loop, std::int64_t chunk) {
      sums[chunk] = compute_sum(loop, context_.plan.chunks[chunk]);
    });
    return std::accumulate(sums, sums + context_.plan.chunks.chunk_count, 0.0F);
  }

  WorkRows get_work_row(IndexRange columns) const {
    return {scratch_.data<float>() + (context_.plan.mode == Mode::cached ? columns.begin : 0)};
  }

  float combine_chunk(IndexRange row, IndexRange columns) {
    const Residual chunk = load_residual(row, columns);
    if (columns.begin == 0) row_start_ = chunk;
    float sum = 0;
    if (core_.is_dry_run()) return sum;
    context_.kernels.combine(chunk, {1, columns.count}, get_work_row(columns), &sum,
                             prefetch_next_row(columns, kCombinePart));
    return sum;
  }

  WorkRows restore_chunk(IndexRange row, IndexRange columns) {
    if (context_.plan.mode == Mode::streamed) combine_chunk(row, columns);
    return get_work_row(columns);
  }

  Prefetcher<2> make_prefetcher(const Residual& inputs, Block block, Part part) const {
    const std::int64_t elements = block.rows * block.columns;
    return {{inputs.a.data, inputs.b.data}, context_.b.element_bytes, {elements, elements}, part};
  }

  /// What a pass over a chunk fetches of the next row.
  Prefetcher<2> prefetch_next_row(IndexRange columns, Part part) const {
    if (overflows_cache_ || context_.plan.mode == Mode::streamed) return Prefetcher<2>(this);
    return make_prefetcher(row_start_, {1, columns_.count}, part).after(columns.begin);
  }

  void finish_means(Group& sums, std::int64_t rows) const {
    for (std::int64_t row = 0; row < rows; ++row) sums[row] *= inverse_columns_;
  }

  void finish_rstds(Group& sums, std::int64_t rows) const {
    const float epsilon = context_.problem.epsilon;
    for (std::int64_t row = 0; row < rows; ++row) {
      sums[row] = 1.0F / std::sqrt(sums[row] * inverse_columns_ + epsilon);
    }
  }

  Residual load_residual(IndexRange rows, IndexRange columns) {
    return {context_.a.load(core_, ub_[forward_buffer::a], rows, columns),
            context_.b.load(core_, ub_[forward_buffer::b], rows, columns),
            context_.bias.load(core_, ub_[forward_buffer::bias], rows, columns),
            context_.problem.alpha};
  }

  Normalisation load_parameters(IndexRange columns) {
    return {nullptr, nullptr,
            context_.gamma.load(core_, ub_[forward_buffer::gamma], {}, columns).data,
            context_.beta.load(core_, ub_[forward_buffer::beta], {}, columns).data};
  }

  struct Results {
    sim::OutTile y, z;
  };
  Results stage_results(IndexRange rows, IndexRange columns) {
    return {context_.y.stage(core_, ub_[forward_buffer::y], rows, columns),
            context_.z.stage(core_, ub_[forward_buffer::z], rows, columns)};
  }
  void write_results(WorkRows z, Block block, const Normalisation& parameters,
                     const Results& target, const Prefetcher<2>& next) {
    if (core_.is_dry_run()) return;
    if (context_.y.present()) {
      context_.kernels.normalise(z, block, parameters, target.y,
                                 context_.stream ? &y_write_buffer_ : nullptr, next);
    }
    if (context_.z.present())
      context_.kernels.emit(z, block, target.z, context_.stream ? &z_write_buffer_ : nullptr);
  }
  void store_results(IndexRange rows, IndexRange columns) {
    context_.y.store(core_, ub_[forward_buffer::y], rows, columns);
    context_.z.store(core_, ub_[forward_buffer::z], rows, columns);
  }

  struct Statistics {
    sim::OutTile mean, rstd;
  };
  Statistics stage_statistics(IndexRange rows) {
    return {context_.mean.stage(core_, ub_[forward_buffer::mean], rows, kStatistic),
            context_.rstd.stage(core_, ub_[forward_buffer::rstd], rows, kStatistic)};
  }
  static void write_statistics(const Statistics& target, std::int64_t first, std::int64_t rows,
                               const Group& means, const Group& rstds) {
    const auto write_column = [rows](const Group& values, sim::OutTile tile) {
      for (std::int64_t row = 0; row < rows; ++row) {
        *reinterpret_cast<float*>(tile.data + row * tile.pitch_bytes) =
            std::isnan(values[row]) ? std::numeric_limits<float>::quiet_NaN() : values[row];
      }
    };
    write_column(means, target.mean.from(first));
    write_column(rstds, target.rstd.from(first));
  }
  void store_statistics(IndexRange rows) {
    context_.mean.store(core_, ub_[forward_buffer::mean], rows, kStatistic);
    context_.rstd.store(core_, ub_[forward_buffer::rstd], rows, kStatistic);
  }

  const ForwardContext& context_;
  sim::TileCore& core_;
  // Allocated before the scratch, so that invalid tiling data overflows the UB and not the host.
  std::array<sim::Buffer, 11> ub_;
  IndexRange columns_;
  float inverse_columns_;
  std::int64_t pitch_;
  std::int64_t group_rows_;
  std::int64_t work_floats_;
  Scratch scratch_;  ///< Work rows, then a sum for each chunk.
  bool overflows_cache_;
  bool is_reversed_ = false;
  Residual row_start_;  ///< Of the current split row.
  simd::WriteCombiningBuffer y_write_buffer_, z_write_buffer_;
};

}  // namespace npuref::norm
