#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <npuref/run.hpp>

#include "ops/norm/buffers.hpp"
#include "tiling/tile_core.hpp"

namespace npuref::norm {

/// A tensor as a tile loop addresses it: by rows and columns. An absent one gives absent tiles.
struct Operand {
  sim::Global global;
  std::int64_t element_bytes = 0;
  std::int64_t row_elements = 0;  ///< 0 for a tensor that every row shares, such as gamma.

  [[nodiscard]] bool present() const { return element_bytes != 0; }

  [[nodiscard]] sim::Region get_region(IndexRange rows, IndexRange columns) const {
    const std::int64_t offset = (rows.begin * row_elements + columns.begin) * element_bytes;
    return {offset, columns.count * element_bytes, row_elements == 0 ? 1 : rows.count,
            row_elements * element_bytes};
  }

  [[gnu::always_inline]] sim::InTile load(sim::TileCore& core, sim::Buffer buffer, IndexRange rows,
                                          IndexRange columns) const {
    if (!present()) return {};
    const sim::InTile tile = core.load(buffer, global, get_region(rows, columns));
    return {tile.data, row_elements == 0 ? 0 : tile.pitch_bytes};
  }

  [[gnu::always_inline]] sim::OutTile stage(sim::TileCore& core, sim::Buffer buffer,
                                            IndexRange rows, IndexRange columns) const {
    return present() ? core.stage(buffer, global, get_region(rows, columns)) : sim::OutTile{};
  }

  void store(sim::TileCore& core, sim::Buffer buffer, IndexRange rows, IndexRange columns) const {
    if (!core.is_direct() && present()) core.store(buffer, global, get_region(rows, columns));
  }
};

/// The columns of a tensor that has one value for each row.
inline constexpr IndexRange kStatistic = {0, 1};

/// Registers a call's tensors with a launch.
struct OperandBinder {
  sim::Launch& launch;
  const Call& call;
  const Outputs& outputs;

  [[nodiscard]] Operand bind_input(std::optional<std::size_t> index,
                                   std::int64_t row_elements) const {
    if (!index) return {};
    const TensorView& tensor = call.input(*index);
    return {launch.input(call.op().inputs[*index].name, tensor), size_bytes(tensor.dtype()),
            row_elements};
  }

  [[nodiscard]] Operand bind_output(std::optional<std::size_t> index,
                                    std::int64_t row_elements) const {
    if (!index || !outputs[*index].present()) return {};
    const Tensor& tensor = outputs[*index];
    return {launch.output(outputs.op().outputs[*index].name, tensor), size_bytes(tensor.dtype()),
            row_elements};
  }
};

template <std::size_t kCount>
std::array<sim::Buffer, kCount> allocate_all(sim::TileCore& core,
                                             const std::array<UbBuffer, kCount>& table) {
  std::array<sim::Buffer, kCount> allocated{};
  for (std::size_t index = 0; index < kCount; ++index) {
    allocated[index] = core.allocate(table[index]);
  }
  return allocated;
}

/// A core's buffers. A direct launch needs none.
template <class Problem>
auto allocate_buffers(sim::TileCore& core, const Problem& problem, const RowPlan& plan) {
  const auto allocate = [&] { return allocate_all(core, buffers(problem, plan, core.index())); };
  return core.is_direct() ? decltype(allocate()){} : allocate();
}

}  // namespace npuref::norm
