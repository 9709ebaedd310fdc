#include <cmath>
#include <numeric>

#include <npuref/half.hpp>

#include "mutation/harness.hpp"

namespace npuref::test {
namespace {

using Floats = std::vector<float>;

Floats read_input(const Call& call, std::string_view name, std::string_view fault) {
  Floats values = read_floats(call.input(name));
  if (fault == "NaN becomes 0")
    std::ranges::replace_if(values, [](float value) { return std::isnan(value); }, 0);
  return values;
}

/// The rows of z = alpha * a + b.
struct Rows {
  Rows(const Call& call, std::string_view fault)
      : is_deep_norm(std::string_view(call.op().name).starts_with("deep_norm")),
        z(read_floats(call.input(is_deep_norm ? "x" : "x1"))),
        gamma(read_floats(call.input("gamma"))),
        length(fault == "only the last axis is normalised" ? call.input(0).shape().extents().back()
                                                           : std::ssize(gamma)),
        count(std::ssize(z) / std::ssize(gamma)) {
    if (is_deep_norm) {
      alpha =
          fault == "alpha is the default" ? 0.3F : call.real(call.op().attribute_index("alpha"));
    }
    const Floats b = read_input(call, is_deep_norm ? "gx" : "x2", fault);
    for (std::size_t index = 0; index < z.size(); ++index) z[index] = alpha * z[index] + b[index];
    if (fault == "z saturates as in f16") {
      for (float& value : z) value = std::clamp(value, -65504.0F, 65504.0F);
    }
  }

  bool is_deep_norm;
  Floats z;
  Floats gamma;
  std::int64_t length;
  std::int64_t count;
  float alpha = 1;
};

float sum_terms(std::int64_t count, const auto& get_term) {
  float sum = 0;
  for (std::int64_t index = 0; index < count; ++index) sum += get_term(index);
  return sum;
}

std::pair<float, float> compute_statistics(const float* z, std::int64_t length, float epsilon,
                                           std::string_view fault) {
  const auto size = static_cast<float>(length);
  const auto padding = static_cast<float>(-length & 7);
  const float mean = sum_terms(length - (fault == "the mean omits the last element"),
                               [&](std::int64_t column) { return z[column]; }) /
                     size;
  const float centre = fault == "the variance takes one pass" ? 0 : mean;
  float squares =
      sum_terms(length - (fault == "the variance omits the last element"),
                [&](auto column) { return (z[column] - centre) * (z[column] - centre); });
  if (fault == "zero padding enters the variance") squares += padding * mean * mean;
  float variance = squares / (fault == "the variance divides by D padded to 8" ? size + padding
                              : fault == "the variance divides by D - 1"       ? size - 1
                                                                               : size);
  if (fault == "the variance takes one pass") variance -= mean * mean;
  if (fault == "epsilon is outside the root") return {mean, 1 / (std::sqrt(variance) + epsilon)};
  return {mean, 1 / std::sqrt(variance + epsilon)};
}

void run_forward(Trial& trial, std::string_view fault) {
  const Call& call = trial.call();
  Rows rows(call, fault);
  const std::size_t width = rows.gamma.size();
  const Floats bias = rows.is_deep_norm ? Floats{} : read_floats(call.input("bias"));
  const std::size_t bias_size = fault == "the bias has one row" ? width : bias.size();
  for (std::size_t index = 0; !bias.empty() && index < rows.z.size(); ++index) {
    rows.z[index] += bias[index % bias_size];
  }
  if (fault == "gamma is rounded to 16 bits" && call.input(0).dtype() != DType::f32) {
    for (float& value : rows.gamma)
      value = call.input(0).dtype() == DType::f16 ? float(half(value)) : float(bfloat16(value));
  }
  const float epsilon = fault != "epsilon is the default"
                            ? call.real(call.op().attribute_index("epsilon"))
                        : rows.is_deep_norm ? 1e-6F
                                            : 1e-5F;
  const Floats beta = read_floats(call.input("beta"));
  Floats y(rows.z.size());
  Floats mean(rows.count);
  Floats rstd(rows.count);
  for (std::int64_t row = 0; row < rows.count; ++row) {
    const float* z = &rows.z[(fault == "the row index wraps at 256" ? row % 256 : row) * width];
    std::tie(mean[row], rstd[row]) = compute_statistics(z, rows.length, epsilon, fault);
    const std::int64_t saved =
        fault == "y uses the previous row's statistics" && row > 0 ? row - 1 : row;
    for (std::size_t column = 0; column < width; ++column) {
      y[row * width + column] =
          (z[column] - mean[saved]) * rstd[saved] * rows.gamma[column] + beta[column];
    }
  }
  write_output(trial, "y", y);
  write_output(trial, "mean", mean);
  write_output(trial, "rstd", rstd);
  if (!rows.is_deep_norm && call.flag(call.op().attribute_index("additional_output"))) {
    write_output(trial, "x", rows.z);
  }
}

void run_backward(Trial& trial, std::string_view fault) {
  const Call& call = trial.call();
  const Rows rows(call, fault);
  const std::int64_t width = std::ssize(rows.gamma);
  const Floats all_dy = read_input(call, "dy", fault);
  Floats means = read_floats(call.input("mean"));
  Floats rstds = read_floats(call.input("rstd"));
  const Floats dsum = rows.is_deep_norm ? Floats{} : read_floats(call.input("dsum"));
  const auto size = static_cast<float>(
      fault == "the row sums divide by D padded to 8" ? width + (-width & 7) : width);
  const bool rounds_dbeta = fault == "dbeta accumulates in bf16";
  Floats dz(all_dy.size());
  Floats dgamma(width);
  Floats dbeta(width);
  for (std::int64_t row = 0; row < rows.count; ++row) {
    const float* z = &rows.z[row * width];
    const float* dy = &all_dy[row * width];
    const float* gamma = rows.gamma.data();
    if (fault == "the statistics are recomputed") {
      std::tie(means[row], rstds[row]) =
          compute_statistics(z, width, rows.is_deep_norm ? 1e-6F : 1e-5F, "");
    }
    const float mean = means[row];
    const float rstd = fault == "rstd loses its sign" ? std::abs(rstds[row]) : rstds[row];
    const float slope =
        sum_terms(rows.length - (fault == "the variance term omits the last element"),
                  [&](auto column) {
                    return dy[column] * gamma[column] * ((z[column] - mean) * (rstd * rstd * rstd));
                  }) /
        size;
    const float offset = sum_terms(rows.length - (fault == "the mean term omits the last element"),
                                   [&](auto column) { return dy[column] * gamma[column] * rstd; }) /
                         size;
    const bool is_summed =
        (fault != "the sums omit the last row" || row == 0 || row + 1 != rows.count) &&
        (fault != "the sums stop at 255 rows" || row < 255);
    const bool adds_dsum =
        !dsum.empty() && (fault != "dsum reaches only the first row" || row == 0);
    for (std::int64_t column = 0; column < width; ++column) {
      const float centred = z[column] - mean;
      dz[row * width + column] = dy[column] * gamma[column] * rstd - centred * slope - offset +
                                 (adds_dsum ? dsum[row * width + column] : 0);
      if (!is_summed) continue;
      dgamma[column] += centred * rstd * dy[column];
      dbeta[column] += dy[column];
      if (rounds_dbeta) dbeta[column] = float(bfloat16(dbeta[column]));
    }
  }
  if (fault == "dgamma loses its partial block")
    std::fill(dgamma.end() - width % 8, dgamma.end(), 0);
  write_output(trial, "dgamma", dgamma);
  write_output(trial, "dbeta", dbeta);
  write_output(trial, rows.is_deep_norm ? "dgx" : "dx", dz);
  if (!rows.is_deep_norm) return;
  for (float& value : dz) value *= rows.alpha;
  write_output(trial, "dx", dz);
}

/// It admits two rows of each key.
constexpr std::int64_t kMaxNormElements = 32000;

TEST_CASE("derived cases detect the faults of forward norms") {
  const std::string op = GENERATE("deep_norm", "add_layer_norm");
  CAPTURE(op);
  std::vector<Mutation> mutations = {{"the variance divides by D padded to 8", kEachKey},
                                     {"zero padding enters the variance", kEachKey},
                                     {"the variance divides by D - 1", kEachKey},
                                     {"the variance takes one pass", kEachKey},
                                     {"the mean omits the last element", kEachKey},
                                     {"the variance omits the last element", kEachKey},
                                     {"epsilon is outside the root", kEachKey},
                                     {"epsilon is the default", kEachKey},
                                     {"NaN becomes 0", kEachKey},
                                     {"y uses the previous row's statistics", kEachKey},
                                     {"z saturates as in f16"},
                                     {"the row index wraps at 256"},
                                     {"only the last axis is normalised"}};
  if (op == "deep_norm") {
    mutations.push_back({"alpha is the default", kEachKey});
  } else {
    mutations.append_range(
        std::vector<Mutation>{{"the bias has one row"}, {"gamma is rounded to 16 bits", {"f16"}}});
  }
  check_mutations(derive_cases(op, {.max_elements = kMaxNormElements}), run_forward, mutations);
}

TEST_CASE("derived cases detect the faults of backward norms") {
  const std::string op = GENERATE("deep_norm_grad", "add_layer_norm_grad");
  CAPTURE(op);
  check_mutations(derive_cases(op, {.max_elements = kMaxNormElements}), run_backward,
                  {{"the row sums divide by D padded to 8", kEachKey},
                   {"the variance term omits the last element", kEachKey},
                   {"the mean term omits the last element", kEachKey},
                   {"the statistics are recomputed", kEachKey},
                   {"the sums omit the last row", kEachKey},
                   {"dgamma loses its partial block", kEachKey},
                   {"dbeta accumulates in bf16", kEachKey},
                   {"NaN becomes 0", kEachKey},
                   op == "deep_norm_grad" ? Mutation{"alpha is the default", kEachKey}
                                          : Mutation{"dsum reaches only the first row", {"1."}},
                   {"rstd loses its sign"},
                   {"the sums stop at 255 rows"},
                   {"z saturates as in f16"},
                   {"only the last axis is normalised"}});
}

}  // namespace
}  // namespace npuref::test
