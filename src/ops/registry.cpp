#include <npuref/operator_info.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <string>

#include <npuref/limits.hpp>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "ops/builtin_operators.hpp"

namespace npuref {
namespace {

/// Entries are only appended and never move, so readers take no lock.
struct OperatorRegistry {
  std::array<const Operator*, limits::kOperators> entries = {&ops::get_add_layer_norm(),
                                                             &ops::get_add_layer_norm_grad(),
                                                             &ops::get_deep_norm(),
                                                             &ops::get_deep_norm_block(),
                                                             &ops::get_deep_norm_grad(),
                                                             &ops::get_dynamic_scatter(),
                                                             &ops::get_dynamic_scatter_grad(),
                                                             &ops::get_histc(),
                                                             &ops::get_histogram(),
                                                             &ops::get_matrix_diag()};
  std::atomic<std::size_t> size = std::ranges::find(entries, nullptr) - entries.begin();
  std::mutex mutex;
  std::vector<std::shared_ptr<const Operator>> owners;
};

OperatorRegistry& get_registry() {
  static auto* const registry = new OperatorRegistry;  // It outlives every static object.
  return *registry;
}

std::string normalize_operator_name(std::string_view name) {
  std::string key = lowercase(trimmed(name));
  std::erase(key, '_');
  return std::string(without_prefix(key, "aclnn"));
}

const Operator* find_registered_operator(std::string_view name) {
  const std::span<const Operator* const> all = operators();
  const auto exact = std::ranges::find(all, name, &Operator::name);
  if (exact != all.end()) return *exact;
  const auto matches = [key = normalize_operator_name(name)](std::string_view other) {
    return normalize_operator_name(other) == key;
  };
  for (const Operator* op : all) {
    if (matches(op->name) || std::ranges::any_of(op->aliases, matches)) return op;
  }
  return nullptr;
}

}  // namespace

std::span<const Operator* const> operators() {
  const OperatorRegistry& registry = get_registry();
  return {registry.entries.data(), registry.size.load()};
}

const Operator& find_operator(std::string_view name) {
  if (const Operator* op = find_registered_operator(name)) return *op;
  fail("'{}' is not an operator; use one of {}", name,
       listed(operators(), std::mem_fn(&Operator::name)));
}

const Operator& register_operator(std::shared_ptr<const Operator> op) {
  if (!op) fail("the operator to register is null; pass the result of make_operator");
  OperatorRegistry& registry = get_registry();
  const std::scoped_lock lock(registry.mutex);
  const auto require_unused = [](std::string_view name) {
    if (const Operator* other = find_registered_operator(name)) {
      fail("the name '{}' already refers to operator {}; choose another name", name, other->name);
    }
  };
  require_unused(op->name);
  std::ranges::for_each(op->aliases, require_unused);
  if (registry.size == limits::kOperators) {
    fail(
        "{} operators are registered, which is the maximum (limits::kOperators); pass {} itself "
        "in place of its name",
        limits::kOperators, op->name);
  }
  const Operator& registered = *registry.owners.emplace_back(std::move(op));
  registry.entries[registry.size] = &registered;
  ++registry.size;
  return registered;
}

}  // namespace npuref
