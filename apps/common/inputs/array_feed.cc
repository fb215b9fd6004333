#include <cmath>

#include "absl/strings/str_join.h"

#include "apps/common/console.h"
#include "apps/common/files/npy.h"
#include "apps/common/inputs/feed.h"

namespace strop::cli {
namespace {

// Whether the types differ in width alone. Integers are not taken for floats, nor int8 for uint8:
// those need a scale or an offset that only the user knows.
bool IsSameKind(DataType from, DataType to) {
  if (IsFloat(from)) return IsFloat(to);
  return IsInteger(from) && IsInteger(to) && (SizeOf(from) > 1 || SizeOf(to) > 1);
}

// The position of the first element whose value the conversion changed too much, if any.
std::optional<int64_t> FirstSpoiled(const Tensor& before, const Tensor& after) {
  // NumPy defaults to float64, and has no bfloat16, so there rounding is what the user expects.
  const bool may_round = before.type() == DataType::kF64 || after.type() == DataType::kBF16;
  for (int64_t i = 0; i < before.count(); ++i) {
    const double original = before.Read<double>()[i];
    const double converted = after.Read<double>()[i];
    const bool kept = may_round ? std::isfinite(original) == std::isfinite(converted)
                                : original == converted || std::isnan(original);
    if (!kept) return i;
  }
  return std::nullopt;
}

Tensor ConvertedFor(const tools::PortFacts& port, const Tensor& array) {
  const std::string mismatch =
      absl::StrCat("the array is ", NameOf(array.type()), " ", ToString(array.dims()),
                   ", which does not suit ", DescribeInput(port));
  if (!IsSameKind(array.type(), port.type.element)) Refuse(mismatch);
  OrThrow(CheckDims(port.type.element, array.dims()));
  Tensor result = Tensor::Allocate(port.type.element, array.dims());
  WithWideType(array.type(), [&]<typename Wide>(Wide) {
    const ElementWriter<Wide> writer(result.type(), result.mutable_data());
    for (int64_t i = 0; i < array.count(); ++i) writer.Set(i, array.Read<Wide>()[i]);
  });
  if (const std::optional<int64_t> spoiled = FirstSpoiled(array, result)) {
    Refuse(mismatch, ": ", NameOf(result.type()), " cannot hold its value ",
           array.Read<double>()[*spoiled]);
  }
  return result;
}

}  // namespace

Feed ArrayFeed(const Bytes& file, const std::string& path, const tools::PortFacts& port) {
  auto [tensor, converted_from] = OrThrow(ReadNpy(file));
  if (tensor.type() != port.type.element) {
    converted_from.push_back(
        absl::StrCat(NameOf(tensor.type()), " to ", NameOf(port.type.element)));
    tensor = ConvertedFor(port, tensor);
  }
  if (!converted_from.empty()) {
    Note(absl::StrCat(Printable(path), ": converted from ",
                      absl::StrJoin(converted_from, ", from ")));
  }
  return {.shapes = {tensor.dims()},
          .fill =
              [array = tensor](Session& session, size_t input) {
                session.BindInput(input, array.bytes().data(), array.bytes().size());
                return std::vector<std::string>();
              },
          .bound = tensor};
}

}  // namespace strop::cli
