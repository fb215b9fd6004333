#include "schema/formats/tflite/converters.h"

#include <algorithm>
#include <map>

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

const std::map<ConverterKey, Converter>& AllConverters() {
  static const auto* const table = [] {
    auto* all = new std::map<ConverterKey, Converter>;
    for (const auto family :
         {ControlConverters, ConvolutionConverters, ElementwiseConverters, ImageConverters,
          IndexingConverters, LstmConverters, MatrixConverters, MediaPipeConverters, OdmlConverters,
          ReductionConverters, RnnConverters, SelectionConverters, ShapeConverters,
          SignalConverters, SlicingConverters}) {
      for (const Converter& line : family()) {
        all->emplace(ConverterKey(line.code, line.custom_name), line);
      }
    }
    return all;
  }();
  return *table;
}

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
  const auto found = AllConverters().find(key);
  return found == AllConverters().end() ? nullptr : &found->second;
}

}  // namespace tflite

TfliteOperators SupportedTfliteOperators() {
  TfliteOperators names;
  for (const auto& [key, converter] : tflite::AllConverters()) {
    (converter.custom_name.empty() ? names.builtin : names.custom).push_back(tflite::KeyName(key));
  }
  std::ranges::sort(names.builtin);
  return names;
}

}  // namespace strop
