#pragma once

#include <stdexcept>

namespace npuref {

/// Bad input. The message names the value, the rule and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A tensor or attribute of the wrong type, or an argument that is missing or unknown.
class TypeError : public Error {
 public:
  using Error::Error;
};

/// A valid problem that the device has no plan for. `run`, `golden` and `check` still take it.
class NoPlanError : public Error {
 public:
  using Error::Error;
};

}  // namespace npuref
