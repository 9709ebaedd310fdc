#include <cmath>
#include <limits>

#include <npuref/half.hpp>

#include "mutation/harness.hpp"

namespace npuref::test {
namespace {

__extension__ using Int128 = __int128;

template <class T>
std::vector<T> read_exactly(const TensorView& tensor) {
  if (tensor.dtype() == DType::i64) {
    return {tensor.values<std::int64_t>().begin(), tensor.values<std::int64_t>().end()};
  }
  const std::vector<double> values = read_values(tensor);
  return {values.begin(), values.end()};
}

/// `T` is float for the float dtypes and `Int128` for the others.
template <class T>
std::pair<T, T> get_bounds(const Call& call, const std::vector<T>& x, std::string_view fault) {
  if (call.op().name == "histogram") {
    return {read_exactly<T>(call.input("min"))[0], read_exactly<T>(call.input("max"))[0]};
  }
  const auto get_bound = [&](std::string_view name) {
    const AttributeValue& value = call.attribute(call.op().attribute_index(name));
    const auto* integer = std::get_if<std::int64_t>(&value);
    if (integer != nullptr) return static_cast<T>(*integer);
    const double real = std::get<double>(value);
    return static_cast<T>(call.input(0).dtype() == DType::f16 ? double(half(real)) : real);
  };
  const T min = get_bound("min");
  const T max = get_bound("max");
  const bool uses_data = fault == "only bounds of 0 select the data's range" ? min == 0 && max == 0
                         : fault == "any bound of 0 selects the data's range"
                             ? min == max || min == 0 || max == 0
                             : min == max;
  if (!uses_data) return {min, max};
  const bool omits_last = fault == "the data's range omits the last element" && x.size() > 1;
  const auto [low, high] = std::ranges::minmax(std::span(x).first(x.size() - omits_last));
  return {fault == "the data's minimum starts from 0" ? std::min<T>(low, 0) : low,
          fault == "the data's maximum starts from 0" ? std::max<T>(high, 0) : high};
}

/// Returns the function that gives an element's bin, before it is clamped.
std::function<double(float)> make_bin_rule(float min, float max, std::int64_t bin_count,
                                           std::string_view fault) {
  const auto bins = static_cast<float>(bin_count);
  const bool divides_by_zero =
      fault == "0 / 0 gives the first bin" || fault == "equal bounds stay equal";
  if (min == max) return [=](float) { return divides_by_zero ? 0 : bins / 2; };
  if (fault == "the rule multiplies by bins / width") {
    return [=](float value) { return (value - min) * (bins / (max - min)); };
  }
  if (fault == "the rule is evaluated in f64") {
    return [=](double value) { return (value - min) * bins / (double{max} - min); };
  }
  const float scale =
      std::isinf((max - min) * bins) && fault != "the product overflows" ? 0x1p-66F : 1;
  return [=](float value) {
    return (value * scale - min * scale) * bins / (max * scale - min * scale);
  };
}

std::function<double(Int128)> make_bin_rule(Int128 min, Int128 max, std::int64_t bin_count,
                                            std::string_view fault) {
  const Int128 width = fault == "the width wraps in i32" ? std::int32_t(max - min) : max - min;
  const bool wraps = fault == "the product overflows";
  const int shift = fault == "an edge belongs to the lower bin" ? 1 : 0;
  return [=](Int128 value) {
    const Int128 product = (value - min) * bin_count - shift;
    const Int128 bin = width == 0 ? 0 : (wraps ? std::int64_t(product) : product) / width;
    return static_cast<double>(bin);
  };
}

template <class T>
void count_elements(Trial& trial, std::string_view fault) {
  const Call& call = trial.call();
  std::vector<T> x = read_exactly<T>(call.input(0));
  auto [min, max] = get_bounds(call, x, fault);
  if (fault == "integers pass through f32") {
    for (T& value : x) value = static_cast<T>(static_cast<float>(value));
  }
  if (fault == "u8 is read as i8") {
    for (T& value : x) value = static_cast<T>(((static_cast<int>(value) + 128) & 255) - 128);
  }
  if (fault == "the partial last block is lost" && x.size() > 8) x.resize(x.size() / 8 * 8);
  if (fault == "NaN counts as min")
    std::ranges::replace_if(x, [](T v) { return std::isnan(double(v)); }, min);
  if (min == max && fault != "equal bounds stay equal") min -= 1, max += 1;
  if (fault == "x == min is dropped") std::erase(x, min);
  if (fault == "x == max is dropped") std::erase(x, max);
  for (T& value : fault == "x < min is clamped" ? x : std::span<T>()) value = std::max(value, min);
  for (T& value : fault == "x > max is clamped" ? x : std::span<T>()) value = std::min(value, max);
  const std::int64_t bin_count = call.integer(call.op().attribute_index("bins"));
  const auto get_bin = make_bin_rule(min, max, bin_count, fault);
  std::vector<double> counts(bin_count);
  for (const T value : x) {
    if (!(value >= min && value <= max)) continue;
    const double bin = get_bin(value);
    ++counts[bin < double(bin_count) ? std::max<std::int64_t>(std::int64_t(bin), 0)
                                     : bin_count - 1];
  }
  for (double& count : fault == "the counters have 16 bits" ? counts : std::span<double>())
    count = std::fmod(count, 65536);
  if (fault == "the last window is lost" && bin_count > 16320)
    std::fill(counts.end() - bin_count % 16320, counts.end(), 0);
  write_output(trial, "y", counts);
}

void run_histogram(Trial& trial, std::string_view fault) {
  (is_float(trial.call().input(0).dtype()) ? count_elements<float> : count_elements<Int128>)(trial,
                                                                                             fault);
}

TEST_CASE("derived cases detect the faults of histograms") {
  const std::string op = GENERATE("histogram", "histc");
  CAPTURE(op);
  const std::vector<std::string_view> floats = {"f32.", "f16."};
  std::vector<Mutation> mutations = {
      {"x == min is dropped", kEachKey},
      {"x == max is dropped", kEachKey},
      {"x < min is clamped", kEachKey},
      {"x > max is clamped", kEachKey},
      {"equal bounds stay equal", kEachKey},
      {"the partial last block is lost", kEachKey},
      {"NaN counts as min", floats},
      {"the rule multiplies by bins / width", {"f32."}},
      {"the rule is evaluated in f64", {"f32."}},
      {"an edge belongs to the lower bin", {"i8.", "u8.", "i16.", "i32.", "i64."}},
      {"integers pass through f32", {"i32.", "i64."}},
      {"u8 is read as i8", {"u8."}},
      {"the last window is lost", {"windowed"}},
      {"the product overflows", {"f32.key0.resident", "i64.key5.resident"}},
      {"the width wraps in i32", {"i32.key1.resident"}}};
  if (op == "histogram") {
    mutations.push_back({"0 / 0 gives the first bin"});
  } else {
    mutations.append_range(std::vector<Mutation>{
        {"the data's minimum starts from 0", kEachKey},
        {"the data's maximum starts from 0", {"f32.", "f16.", "i8.", "i16.", "i32.", "i64."}},
        {"the data's range omits the last element", kEachKey},
        {"only bounds of 0 select the data's range"},
        {"any bound of 0 selects the data's range"}});
  }
  check_mutations(derive_cases(op, {.max_elements = 16400}), run_histogram, mutations);
  check_mutations(derive_cases(op, {.dtypes = {DType::i16},
                                    .attributes = {{"bins", std::int64_t{7}}},
                                    .max_elements = 70000}),
                  run_histogram, {{"the counters have 16 bits", kEachKey}});
}

}  // namespace
}  // namespace npuref::test
