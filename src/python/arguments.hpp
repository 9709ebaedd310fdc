#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/call.hpp>
#include <npuref/run.hpp>

#include "io/platform_choice.hpp"
#include "python/tensors.hpp"

namespace npuref::python {

/// The keywords that one operator takes. Inputs come first, in order, so they may be positional.
class Keywords {
 public:
  enum class Role : std::uint8_t { input, attribute, soc, cores, ub_bytes, out };
  static constexpr std::size_t kSlots = (2 * limits::kOperands) + 4;

  struct Keyword {
    nb::handle name;  ///< Interned, so a literal in the caller's code is this very object.
    Role role;
    std::size_t index = 0;  ///< Of the input or attribute.
    std::size_t slot = 0;   ///< Shared by a name and its aliases.
    /// For an input that may be a number instead: the attribute of the same name.
    std::optional<std::size_t> twin = {};
  };

  /// They are built once, and live as long as the process.
  [[nodiscard]] static const Keywords& of(const OperatorInfo& op);

  [[nodiscard]] const OperatorInfo& op() const { return *op_; }
  [[nodiscard]] const Keyword& input(std::size_t index) const { return keywords_[index]; }
  /// @throws TypeError for an unknown name.
  [[nodiscard]] const Keyword& find(nb::handle name) const;

 private:
  explicit Keywords(const OperatorInfo& op);

  const OperatorInfo* op_;
  std::vector<Keyword> keywords_;
};

/// Python's arguments as a `Call` and its `Outputs`. It keeps their memory alive.
class Arguments {
 public:
  explicit Arguments(const Keywords& keywords) : call(keywords.op()), outputs(keywords.op()) {}
  Arguments(std::string_view op, const nb::dict& arguments);

  /// None stands for "not given".
  void set(const Keywords::Keyword& keyword, nb::handle value);
  /// Applies what could not be until every argument was known.
  void finish();

  /// An output after the call: the caller's own object, a new tensor, or None if there is none.
  [[nodiscard]] nb::object result(std::size_t index) const;
  /// The outputs that the call produced, by name.
  [[nodiscard]] nb::dict results() const;

  Call call;
  Outputs outputs;
  /// PyTorch, once any input is its tensor.
  Framework framework = Framework::numpy;

 private:
  void set_input(const Keywords::Keyword& keyword, nb::handle value);
  void set_attribute(std::size_t index, nb::handle value);
  void set_outputs(nb::handle out);
  void set_output(std::size_t index, nb::handle value);

  std::bitset<Keywords::kSlots> given_;
  io::PlatformChoice platform_;
  std::array<nb::object, Keywords::kSlots> owners_;
  std::array<nb::object, limits::kOperands> callers_outputs_;
};

[[nodiscard]] inline nb::str to_str(std::string_view text) {
  return nb::str(text.data(), text.size());
}

/// A view of the text, which lives as long as the object. @throws nb::python_error unless a str.
[[nodiscard]] std::string_view text_of(nb::handle text);

/// The attributes that were set on a call.
[[nodiscard]] Attributes given_attributes(const Call& call);

/// The inputs that a call owns, by name.
[[nodiscard]] nb::dict share_inputs(const Call& call, Framework framework);

}  // namespace npuref::python
