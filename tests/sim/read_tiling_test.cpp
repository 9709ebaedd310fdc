#include <npuref/tiling/read.hpp>

#include "operator/operator.hpp"
#include "sim/problems.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace npuref::test {
namespace {

std::string raw(const Tiling& tiling, std::size_t bytes) {
  return {reinterpret_cast<const char*>(tiling.bytes().data()), bytes};
}

std::string json(const Tiling& tiling, const std::string& more_fields = "") {
  std::string text = R"({"block_dim": 3, "hex": "00", "fields": {)" + more_fields;
  for (const FieldInfo& field : tiling.layout()) {
    text += "\"" + std::string(field.name) + "\": " + std::to_string(tiling.get(field.name)) + ",";
  }
  text.back() = '}';
  return text + "}";
}

TEST_CASE("every layout of a record is read from each form") {
  const OperatorInfo& op = *GENERATE(from_range(simulated_operators()));
  Sampler sampler(op, 1 << 10);
  for (int draw = 0; draw < 10; ++draw) {
    const Sample sample = sampler.next();
    const Tiling& planned = sample.planned.tiling;
    for (const RecordLayout layout :
         get_tiling_layouts(BoundCall(sample.call), planned.tiling_key)) {
      Tiling record(layout);
      for (const FieldInfo& field : layout) {
        if (planned.has_field(field.name)) record.set(field.name, planned.get(field.name));
      }
      for (const std::string& content :
           {json(record), "\xEF\xBB\xBF" + json(record) + "\r\n", record.words(),
            '"' + record.words() + "\";\r\n", raw(record, record.bytes().size()),
            raw(record, packed_bytes(layout))}) {
        CAPTURE(sample.label, content);
        const Tiling read = parse_tiling(sample.call, content);
        // Bytes may fit several layouts that differ only in fields that are zero.
        if (content.contains("fields")) CHECK(json(read) == json(record));
        for (const FieldInfo& field : layout) {
          CHECK((read.has_field(field.name) ? read.get(field.name) : 0) == record.get(field.name));
        }
        CHECK(read.tiling_key == planned.tiling_key);
      }
    }
  }
}

TEST_CASE("values beside the record come from the overrides, else from the text") {
  const Sample sample = Sampler(*simulated_operators().front(), 1 << 10).next();
  const Tiling& planned = sample.planned.tiling;
  CHECK(parse_tiling(sample.call, json(planned)).block_dim == 3);
  CHECK(parse_tiling(sample.call, json(planned), {.block_dim = 5}).block_dim == 5);
  CHECK(parse_tiling(sample.call, planned.words()).block_dim == Tiling::kNotGiven);
}

TEST_CASE("a malformed record is refused with the cause") {
  const Sample sample = Sampler(*simulated_operators().front(), 1 << 10).next();
  const Tiling& planned = sample.planned.tiling;
  const std::string first = "\"" + std::string(planned.layout()[0].name) + "\": ";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "has 0 words"},
      {planned.words() + "1", "words, but one for tiling key"},
      {"1 2 x3", "word 3 of the record is 'x3'"},
      {raw(planned, packed_bytes(planned.layout())) + std::string(99, '\0'), "bytes, but one"},
      {std::string("\xFF\xFE{\0", 4), "UTF-16"},
      {"{", "not valid JSON"},
      {"{}", "no object \"fields\""},
      {"{\"fields\": {}}", "lacks the field"},
      {"{\"fields\": {" + first + "1.5}}", "is 1.5, but must be a whole number"},
      {"{\"block_dim\": -1, \"fields\": {}}", "block_dim is -1"},
      {json(planned, "\"typo\": 1,"), "no field 'typo'"},
      {json(planned, first + "1,"), "twice"},
  };
  for (const auto& [content, cause] : cases) {
    CHECK_THROWS_WITH(parse_tiling(sample.call, content), ContainsSubstring(cause));
  }
  CHECK_THROWS_WITH(read_tiling(sample.call, "/dev/zero"), ContainsSubstring("a device"));
  const TemporaryDirectory folder;
  std::string padded = planned.words();
  padded.resize(1 << 20, ' ');
  CHECK(read_tiling(sample.call, folder.write("full", padded)).hex() == planned.hex());
  CHECK_THROWS_WITH(read_tiling(sample.call, folder.write("over", padded + " ")),
                    ContainsSubstring("the limit for a tiling record"));
}

}  // namespace
}  // namespace npuref::test
