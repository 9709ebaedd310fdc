#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <npuref/generate.hpp>

namespace npuref {

/// Gives the inputs of a described call their data, as `OperatorParts::input_generator` directs.
class InputBuilder {
 public:
  /// It borrows `options`. @throws Error for a distribution that its input cannot have.
  InputBuilder(const Call& described, const GenerateOptions& options);

  /// The call so far. An operator may also set attributes and further inputs on it.
  [[nodiscard]] Call& call() { return call_; }

  /// Whether the user specified this input's distribution. If so, draw it and do not derive it.
  [[nodiscard]] bool has_distribution_override(std::size_t input) const {
    return overrides_[input] != nullptr;
  }

  /// Whether the user specified `pattern`, which the operator defines, for this input. If so, the
  /// operator fills the input. @throws Error if a range or special values were specified too.
  [[nodiscard]] bool has_pattern(std::size_t input, std::string_view pattern) const;

  /// Draws an input as the user specified, or else from `fallback`. An absent input stays absent.
  /// @throws Error for a pattern that is not one of those that any input takes.
  void draw(std::size_t input, const Distribution& fallback = {});

  /// Gives an input uninitialised memory of its described type and shape, for the operator to fill.
  MutableTensorView allocate(std::size_t input);

  /// 64 random bits: a pure function of the seed, the input and the counter, apart from `draw`'s.
  [[nodiscard]] std::uint64_t bits(std::size_t input, std::uint64_t counter) const;

 private:
  Call call_;
  std::uint64_t seed_;
  OperandArray<const Distribution*> overrides_;
};

}  // namespace npuref
