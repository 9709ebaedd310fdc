// Runs an operator, reads its tiling, and checks an output that has a bug in it.

#include <cstdio>
#include <vector>

#include <npuref/npuref.hpp>

int main() try {
  const npuref::Shape shape{96, 100};
  std::vector<npuref::half> x(96UL * 100);
  std::vector<npuref::half> gx(x.size());
  for (std::size_t at = 0; at < x.size(); ++at) {
    x[at] = npuref::half(static_cast<float>(at % 17) / 4);
    gx[at] = npuref::half(static_cast<float>(at % 29) / -8);
  }
  const std::vector beta(100, npuref::half(0.5F));
  const std::vector gamma(100, npuref::half(2.0F));
  const npuref::DeepNormArgs args{
      .x = {x, shape}, .gx = {gx, shape}, .beta = beta, .gamma = gamma, .alpha = 0.3F};

  const auto [mean, rstd, y] = npuref::deep_norm(args);
  std::printf("row 0 has mean %g and rstd %g\n", mean.values<float>()[0], rstd.values<float>()[0]);

  const auto record = npuref::plan(args).tiling.as<npuref::DeepNormRecord>();
  std::printf("%u cores take %u rows each\n", record.num_core, record.nl_firstdim_per_core);

  // A kernel that copies whole 32-byte blocks leaves out the last 4 elements of each row.
  std::vector<npuref::half> own_y(x.size());
  npuref::deep_norm(args, {.y = {own_y, shape}});
  for (std::size_t at = 0; at < own_y.size(); ++at) {
    if (at % 100 >= 96) own_y[at] = npuref::half(0.0F);
  }
  const npuref::Verdict wrong = npuref::check(args, {{"y", {own_y, shape}}});
  std::fputs(npuref::to_text(wrong).c_str(), stdout);
  return npuref::check(args, {{"y", y}}).passed && !wrong.passed ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
