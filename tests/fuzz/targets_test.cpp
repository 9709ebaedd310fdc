#include "fuzz/target.hpp"
#include "sim/random_generator.hpp"
#include "support/catch.hpp"

namespace npuref::fuzz {

TEST_CASE("each fuzz target accepts its seeds, and survives damage to them") {
  const Target target = GENERATE(from_range(targets()));
  const std::vector<std::string> seeds = target.seeds();
  REQUIRE_FALSE(seeds.empty());
  test::RandomGenerator random;
  for (const std::string& seed : seeds) {
    CAPTURE(target.name, seed);
    CHECK(accepts(target, seed));
    std::string changed = seed;
    changed[random() % seed.size()] = static_cast<char>(random());
    CAPTURE(changed);
    CHECK_NOTHROW(accepts(target, changed));
    CHECK_NOTHROW(accepts(target, seed.substr(0, random() % seed.size())));
  }
}

}  // namespace npuref::fuzz
