#include "schema/formats/tflite/converters.h"

#include <algorithm>
#include <array>

#include "schema/formats/tflite/reader.h"
#include "schema/ops/custom.h"

namespace strop {
namespace tflite {
namespace {

// The code, and the name of a custom operator.
using ConverterKey = std::pair<wire::Builtin, std::string>;

ConverterKey KeyOf(const wire::OperatorKind& kind) {
  const wire::Builtin code = std::max(kind.code(), static_cast<wire::Builtin>(kind.short_code()));
  return {code, code == wire::Builtin::CUSTOM ? Text(kind.custom_name()) : ""};
}

std::string KeyName(const ConverterKey& key) {
  if (!key.second.empty()) return key.second;
  const std::string name = wire::EnumNameBuiltin(key.first);
  return name.empty() ? absl::StrCat("builtin operator ", static_cast<int>(key.first)) : name;
}

// A family's table is made when a search first gets that far. The usual operators come first.
template <Converters (*kFamily)()>
const Converters& TableOf() {
  static const Converters& table = *new Converters(kFamily());
  return table;
}

constexpr std::array kConverterTables = {
    TableOf<ConvolutionConverters>, TableOf<MatrixConverters>,    TableOf<ShapeConverters>,
    TableOf<ElementwiseConverters>, TableOf<ImageConverters>,     TableOf<ReductionConverters>,
    TableOf<SlicingConverters>,     TableOf<IndexingConverters>,  TableOf<ControlConverters>,
    TableOf<LstmConverters>,        TableOf<SelectionConverters>, TableOf<SignalConverters>,
    TableOf<RnnConverters>,         TableOf<MediaPipeConverters>, TableOf<OdmlConverters>};

Converted OperatorOfApp(Operator& op) {
  const Import& import = op.scope().import();
  const std::string name =
      OperatorName(*import.file.model().operator_kinds()->Get(op.stored().kind()));
  STROP_ASSIGN_OR_RETURN(const Bytes options, op.CustomOptions());
  return op.AddWithOutputs(op.output_count(), op::kCustom, op.inputs(),
                           CustomParams::Of(name, import.options.custom_operators.at(name),
                                            options.view(), op.output_count()));
}

}  // namespace

Convert As(OpId id) {
  return [id](Operator& op) { return op.Add(id, op.inputs()); };
}

std::string OperatorName(const wire::OperatorKind& kind) { return KeyName(KeyOf(kind)); }

const Converter* FindConverter(const wire::OperatorKind& kind, const ReadOptions& options) {
  // One less than kUnlimited, which would forbid omitted inputs.
  static const Converter& of_app = *new Converter{
      wire::Builtin::CUSTOM, {0, InputCount::kUnlimited - 1}, OperatorOfApp, Takes::kComplex};
  const ConverterKey key = KeyOf(kind);
  if (!key.second.empty() && options.custom_operators.contains(key.second)) return &of_app;
  for (const auto table : kConverterTables) {
    for (const Converter& line : table()) {
      if (line.code == key.first && line.custom_name == key.second) return &line;
    }
  }
  return nullptr;
}

}  // namespace tflite

TfliteOperators SupportedTfliteOperators() {
  TfliteOperators names;
  for (const auto table : tflite::kConverterTables) {
    for (const tflite::Converter& line : table()) {
      (line.custom_name.empty() ? names.builtin : names.custom)
          .push_back(tflite::KeyName({line.code, std::string(line.custom_name)}));
    }
  }
  std::ranges::sort(names.builtin);
  std::ranges::sort(names.custom);
  return names;
}

}  // namespace strop
