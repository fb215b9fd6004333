#include "runtime/api/inputs/made_up_numbers.h"

#include <random>

#include "absl/strings/match.h"

#include "schema/tensor/elements.h"

namespace strop::api {

absl::string_view MakeUpNumbers(size_t input, absl::string_view name, DataType type, int64_t count,
                                void* buffer) {
  constexpr double kByteValues = 256;
  // Any model with positions has this many. A decoder treats its first in a way of its own.
  constexpr int64_t kFewestPositions = 32;
  const ElementWriter<double> writer(type, buffer);
  const bool is_mask = absl::EndsWith(name, "attention_mask");
  if (is_mask || name == "position_ids") {
    for (int64_t i = 0; i < count; ++i) {
      writer.Set(i, is_mask ? 1 : static_cast<double>(i % kFewestPositions));
    }
    return is_mask ? "ones" : "positions";
  }
  // Wider integers may be indices, of which only 0 is sure to be valid.
  if (!IsFloat(type) && !(IsInteger(type) && SizeOf(type) == 1)) return "zeros";
  std::minstd_rand random(input + 1);
  std::uniform_real_distribution<double> noise(0, IsFloat(type) ? 1 : kByteValues);
  for (int64_t i = 0; i < count; ++i) writer.Set(i, noise(random));
  return "random numbers";
}

}  // namespace strop::api
