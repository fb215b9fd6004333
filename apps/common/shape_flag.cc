#include "apps/common/shape_flag.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace strop::cli {

absl::StatusOr<std::pair<std::string, Dims>> ParseShapeFlag(const std::string& text) {
  const size_t equals = text.rfind('=');
  bool valid = equals != std::string::npos && equals > 0;
  Dims dims;
  if (const std::string sizes = text.substr(equals + 1); sizes != "scalar") {
    for (const absl::string_view size : absl::StrSplit(sizes, absl::ByAnyChar("xX,"))) {
      valid = valid && absl::SimpleAtoi(size, &dims.emplace_back()) && dims.back() >= 0;
    }
  }
  if (!valid) return Invalid(text, " is not like NAME=1x3x224x224");
  return std::pair(text.substr(0, equals), dims);
}

}  // namespace strop::cli
