#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <npuref/signature.hpp>

namespace npuref {

struct OperatorParts;
struct SignatureRules;

/// The optional parts of an operator.
enum class Part : std::uint8_t {
  reference,      ///< For `golden` and `check`.
  cpu_kernel,     ///< For `run`.
  planner,        ///< For `plan`.
  device_kernel,  ///< For `simulate`.
  locator,        ///< Attributes a mismatch to a core and a tile.
};

/// A signature with optional parts. It is immutable; `make_operator` in operator.hpp creates one.
class Operator : public Signature, public std::enable_shared_from_this<Operator> {
 public:
  struct ConstructorKey;  ///< Defined inside the library.
  Operator(const ConstructorKey& key, Signature signature, OperatorParts parts);
  ~Operator();
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;

  [[nodiscard]] bool has_part(Part part) const;
  /// @throws Error, or NoPlanError for the planner, that names the part if it is missing.
  void require_part(Part part) const;
  [[nodiscard]] const OperatorParts& get_parts() const { return *parts_; }
  /// npuref's own index of the signature; the type is private.
  [[nodiscard]] const SignatureRules& get_rules() const { return *rules_; }

  /// The input or output whose dtype and shape a `Problem` gives.
  [[nodiscard]] const TensorInfo& get_primary() const;

  /// A pointer that keeps this operator alive. A built-in one is never destroyed, so its pointer
  /// has no reference count.
  [[nodiscard]] std::shared_ptr<const Operator> share() const {
    return {weak_from_this().lock(), this};
  }

  /// It has no reference, CPU kernel or device kernel.
  bool planner_only = false;

 private:
  std::unique_ptr<const OperatorParts> parts_;
  std::unique_ptr<const SignatureRules> rules_;
};

using OperatorInfo = Operator;

/// The built-in operators, then the registered ones. The span stays valid indefinitely.
[[nodiscard]] std::span<const Operator* const> operators();

/// Finds an operator by its name or an alias, ignoring case, underscores and an "aclnn" prefix.
/// @throws Error if there is none.
[[nodiscard]] const Operator& find_operator(std::string_view name);

/// Makes an operator known by name, as case lists and golden directories require, until the process
/// ends. Thread-safe. @throws Error if `find_operator` already finds its name or one of its
/// aliases.
const Operator& register_operator(std::shared_ptr<const Operator> op);

}  // namespace npuref
