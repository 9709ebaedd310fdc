#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "mutation/harness.hpp"

namespace npuref::test {
namespace {

using Cell = std::array<std::int32_t, 3>;
using Points = std::vector<std::int32_t>;

const std::string& get_choice(const Call& call, std::string_view name) {
  return call.text(call.op().attribute_index(name));
}

/// The points of a voxel that the kernel processes.
std::span<const std::int32_t> limit_points(std::span<const std::int32_t> points,
                                           std::int64_t channel_count, std::string_view fault) {
  std::size_t limit = points.size();
  if (fault == "the index buffer holds 1000 points") limit = 1000;
  if (fault == "the row buffer holds 170 KiB")
    limit = std::max<std::int64_t>(
        std::int64_t{170} * 256 / std::max<std::int64_t>(channel_count, 1), 8);
  return points.first(std::min(limit, points.size()));
}

float get_divisor(const Call& call, std::size_t point_count, std::string_view fault) {
  if (get_choice(call, "reduce") != "mean") return 1;
  if (fault == "the point count has 8 bits") point_count %= 256;
  if (fault == "the point count has 16 bits") point_count %= 65536;
  return static_cast<float>(point_count);
}

bool is_dropped(const Cell& cell, const Call& call, std::string_view fault) {
  const int margin = fault == "the grid is one cell too large"   ? 1
                     : fault == "the grid is one cell too small" ? -1
                                                                 : 0;
  const bool is_past_grid =
      cell[0] >= 2048 + margin || cell[1] >= 2048 + margin || cell[2] >= 256 + margin;
  if (is_past_grid && get_choice(call, "out_of_grid") != "keep") return true;
  if (fault == "only -1 drops a point") return std::ranges::contains(cell, -1);
  return (fault == "only x drops a point" ? cell[0] : std::ranges::min(cell)) < 0;
}

Cell make_sort_key(const Cell& cell, std::string_view fault) {
  if (fault == "the cells are sorted by z first") return {cell[2], cell[1], cell[0]};
  if (fault == "a coordinate has 16 bits")
    return {cell[0] & 0xFFFF, cell[1] & 0xFFFF, cell[2] & 0xFFFF};
  if (fault == "the key passes through f32" && cell[0] < 2048) {
    return {std::int32_t(float((cell[0] * 2048LL + cell[1]) * 256 + cell[2])), 0, 0};
  }
  return cell;
}

template <class T>
void set_output(Trial& trial, std::string_view name, const std::vector<T>& values,
                const Shape& shape) {
  trial.set_output(name, Tensor::copy_of(TensorView(values, shape)));
}

void run_scatter(Trial& trial, std::string_view fault) {
  const Call& call = trial.call();
  const float* feats = call.input("feats").values<float>().data();
  const auto* cells = reinterpret_cast<const Cell*>(call.input("coors").data());
  const std::int64_t point_count = call.input(0).shape()[0];
  const std::int64_t channel_count = call.input(0).shape()[1];
  const std::int64_t mask_width = (channel_count + 7) / 8;
  Points order;
  std::map<Cell, Points> voxels;
  for (std::int32_t point = 0; point < point_count; ++point) {
    (is_dropped(cells[point], call, fault) ? order : voxels[make_sort_key(cells[point], fault)])
        .push_back(point);
  }
  if (fault == "no point left gives one voxel" && voxels.empty() && point_count > 0)
    voxels[{}] = std::exchange(order, {});
  if (fault == "dropped points merge with a first voxel past x = 2016" && !order.empty() &&
      !voxels.empty() && voxels.begin()->first[0] > 2016) {
    order.append_range(voxels.extract(voxels.begin()).mapped());
  }
  const bool is_max = get_choice(call, "reduce") == "max";
  const float initial = fault == "the maximum starts from 0"         ? 0
                        : fault == "the maximum starts from -3.4e38" ? -3.4e38F
                                                                     : -INFINITY;
  const bool last_wins = fault == "the last of a tie wins";
  const bool ignores_nan = fault == "NaN is ignored";
  const bool last_nan_wins = fault == "the last NaN wins";
  std::vector<float> reduced;
  std::vector<std::uint8_t> mask(point_count * mask_width);
  Points voxel_cells;
  Points offsets;
  for (const auto& [key, all_points] : voxels) {
    voxel_cells.append_range(cells[all_points.front()]);
    offsets.push_back(static_cast<std::int32_t>(order.size()));
    order.append_range(all_points);
    const auto points = limit_points(all_points, channel_count, fault);
    const float divisor = get_divisor(call, all_points.size(), fault);
    for (std::int64_t channel = 0; channel < channel_count; ++channel) {
      float sum = 0;
      std::int64_t winner = points[0];
      for (const std::int32_t point : points) {
        const float value = feats[point * channel_count + channel];
        const float best = feats[winner * channel_count + channel];
        if (ignores_nan && std::isnan(value)) continue;
        sum += value / divisor;
        if (value > best || (last_wins && value == best) ||
            (std::isnan(value) && (last_nan_wins || !std::isnan(best))))
          winner = point;
      }
      reduced.push_back(is_max ? std::max(feats[winner * channel_count + channel], initial) : sum);
      if (is_max) mask[winner * mask_width + channel / 8] |= 1U << (channel % 8);
    }
    if (fault == "the partial last block is lost" && channel_count > 8)
      std::fill(reduced.end() - channel_count % 8, reduced.end(), 0);
  }
  const std::int64_t voxel_count = std::ssize(voxels);
  set_output(trial, "voxel_feats", reduced, {voxel_count, channel_count});
  set_output(trial, "voxel_coors", voxel_cells, {voxel_count, 3});
  set_output(trial, "prefix_sum_point_per_voxel", offsets, {voxel_count});
  set_output(trial, "argsort_coor", order, {point_count});
  set_output(trial, "compare_mask", mask, {point_count, mask_width});
}

void run_scatter_grad(Trial& trial, std::string_view fault) {
  const Call& call = trial.call();
  const float* gradient = call.input(0).values<float>().data();
  const auto offsets = call.input(1).values<std::int32_t>();
  const auto order = call.input(2).values<std::int32_t>();
  const std::uint8_t* mask = call.input(3).values<std::uint8_t>().data();
  const std::int64_t channel_count = call.input(0).shape()[1];
  const std::int64_t mask_width = (channel_count + 7) / 8;
  const std::span<float> all_rows = trial.output("grad_feats").values<float>();
  const std::int64_t cleared_count = fault == "dropped points are not cleared"         ? 0
                                     : fault == "only 1000 dropped points are cleared" ? 1000
                                                                                       : offsets[0];
  for (std::int64_t index = 0; index < std::ssize(order); ++index) {
    if (index < cleared_count || index >= offsets[0])
      std::fill_n(&all_rows[order[index] * channel_count], channel_count, 0);
  }
  const bool uses_mask = get_choice(call, "reduce") == "max";
  const bool multiplies = fault == "the mask multiplies";
  const std::int64_t written_count = fault == "the partial last block is lost" && channel_count > 8
                                         ? channel_count / 8 * 8
                                         : channel_count;
  for (std::size_t voxel = 0; voxel < offsets.size(); ++voxel) {
    const bool is_last = voxel + 1 == offsets.size();
    std::size_t count =
        (is_last ? order.size() - (fault == "the last voxel ends early") : offsets[voxel + 1]) -
        offsets[voxel];
    if (fault == "an empty voxel ends the loop" && count == 0) break;
    const float divisor = get_divisor(call, count, fault);
    const float* source =
        gradient + (fault == "the voxel index has 12 bits" ? voxel % 4096 : voxel) * channel_count;
    const auto points = limit_points(order.subspan(offsets[voxel], count), channel_count, fault);
    const bool shares_mask = fault == "a voxel's points share one mask";
    for (const std::int32_t point : points) {
      const std::uint8_t* bits = mask + (shares_mask ? points[0] : point) * mask_width;
      float* row = &all_rows[point * channel_count];
      for (std::int64_t channel = 0; channel < written_count; ++channel) {
        const bool is_selected = !uses_mask || ((bits[channel / 8] >> (channel % 8)) & 1) != 0;
        row[channel] = is_selected  ? source[channel] / divisor
                       : multiplies ? source[channel] * 0 + 0
                                    : 0;
      }
    }
  }
}

TEST_CASE("derived cases detect the faults of dynamic_scatter") {
  check_mutations(derive_cases("dynamic_scatter", {.max_elements = 4000}), run_scatter,
                  {{"the index buffer holds 1000 points", kEachKey},
                   {"the partial last block is lost", kEachKey},
                   {"NaN is ignored", kEachKey},
                   {"only -1 drops a point", kEachKey},
                   {"only x drops a point", kEachKey},
                   {"the grid is one cell too large", kEachKey},
                   {"the grid is one cell too small", kEachKey},
                   {"the cells are sorted by z first", kEachKey},
                   {"a coordinate has 16 bits", kEachKey},
                   {"the key passes through f32", kEachKey},
                   {"no point left gives one voxel", kEachKey},
                   {"dropped points merge with a first voxel past x = 2016", kEachKey},
                   {"the point count has 8 bits"},
                   {"the maximum starts from 0"},
                   {"the maximum starts from -3.4e38"},
                   {"the last of a tie wins"},
                   {"the last NaN wins"}});
}

TEST_CASE("derived cases detect the faults of dynamic_scatter_grad") {
  check_mutations(derive_cases("dynamic_scatter_grad", {.max_elements = 4000}), run_scatter_grad,
                  {{"the index buffer holds 1000 points", kEachKey},
                   {"the partial last block is lost", kEachKey},
                   {"dropped points are not cleared", kEachKey},
                   {"only 1000 dropped points are cleared", kEachKey},
                   {"the last voxel ends early", kEachKey},
                   {"an empty voxel ends the loop", kEachKey},
                   {"the point count has 8 bits"},
                   {"the mask multiplies"},
                   {"a voxel's points share one mask"}});
}

TEST_CASE("a larger bound reaches the scatters' larger buffers and counters") {
  const DeriveOptions options{.attributes = {{"reduce", std::string("mean")}},
                              .max_elements = 200000};
  std::vector<Mutation> mutations = {{"the row buffer holds 170 KiB"},
                                     {"the point count has 16 bits"}};
  check_mutations(derive_cases("dynamic_scatter", options), run_scatter, mutations);
  mutations.push_back({"the voxel index has 12 bits"});
  check_mutations(derive_cases("dynamic_scatter_grad", options), run_scatter_grad, mutations);
}

}  // namespace
}  // namespace npuref::test
