#include "schema/formats/tflite/conversion.h"

#include <algorithm>
#include <utility>

#include "schema/formats/tflite/newer_fields.h"
#include "schema/formats/tflite/tensors.h"

namespace strop::tflite {
namespace {

absl::Status CheckInputCount(const std::vector<Value*>& inputs, InputCount count) {
  if (std::ssize(inputs) > count.most) {
    return Invalid("it has ", inputs.size(), " inputs, and takes at most ", count.most);
  }
  const bool all_required = count.most == InputCount::kUnlimited;
  const int64_t required = std::max<int64_t>(count.required, all_required ? std::ssize(inputs) : 0);
  for (int64_t i = 0; i < required; ++i) {
    if (i >= std::ssize(inputs) || inputs[i] == nullptr) return Invalid("input ", i, " is missing");
  }
  return absl::OkStatus();
}

absl::Status CheckTaken(wire::ElementType type, Takes takes) {
  const bool takes_complex = takes == Takes::kAnyNumbers || takes == Takes::kComplex;
  if (takes == Takes::kAnything) return absl::OkStatus();
  if (type == wire::ElementType::RESOURCE || (IsComplex(type) && !takes_complex)) {
    return Unsupported("it does not support ", ElementTypeName(type), " tensors");
  }
  return absl::OkStatus();
}

absl::Status CheckOperands(const Converter& converter, const Operator& op) {
  STROP_RETURN_IF_ERROR(CheckInputCount(op.inputs(), converter.inputs));
  if (op.output_count() == 0 && converter.takes != Takes::kAnything) {
    return Invalid("it has no outputs");
  }
  for (size_t i = 0; i < op.inputs().size(); ++i) {
    if (op.input(i) == nullptr) continue;
    STROP_RETURN_IF_ERROR(CheckTaken(op.StoredInput(i).type(), converter.takes));
    // Control flow only passes a tensor on, to one with its own quantization.
    if (std::cmp_equal(i, converter.blockwise_input) || converter.takes == Takes::kAnything)
      continue;
    if (const absl::Status status = RefuseBlockScheme(op.StoredInput(i)); !status.ok()) {
      return WithContext(status, absl::StrCat("input ", i));
    }
  }
  for (int i = 0; i < op.output_count(); ++i) {
    const wire::ElementType type = op.StoredOutput(i).type();
    if (PackedBits(type) != 0) return Unsupported("only constants can be ", ElementTypeName(type));
    STROP_RETURN_IF_ERROR(CheckTaken(type, converter.takes));
    if (const absl::Status status = RefuseBlockScheme(op.StoredOutput(i)); !status.ok()) {
      return WithContext(status, absl::StrCat("output ", i));
    }
  }
  return absl::OkStatus();
}

Converted ConvertAndCount(const Converter& converter, Operator& op) {
  STROP_ASSIGN_OR_RETURN(Outputs outputs, converter.convert(op));
  if (std::ssize(outputs.values) == op.output_count()) return outputs;
  return Invalid("it has ", op.output_count(), " outputs, and should have ", outputs.values.size());
}

// Runs a data-movement operator on the real parts of complex inputs, then on the imaginary parts.
Converted ConvertByParts(const Converter& converter, Operator& op) {
  const std::vector<Value*> whole = op.inputs();
  const auto convert = [&](int64_t part) {
    for (size_t i = 0; i < whole.size(); ++i) {
      if (op.IsComplexInput(i)) op.SetInput(i, op.ComplexPart(whole[i], part));
    }
    return ConvertAndCount(converter, op);
  };
  STROP_ASSIGN_OR_RETURN(Outputs outputs, convert(0));
  if (!IsComplex(op.StoredOutput(0).type())) return outputs;
  STROP_ASSIGN_OR_RETURN(const Outputs imaginary, convert(1));
  for (int i = 0; i < op.output_count(); ++i) {
    outputs.values[i] = op.Complex(outputs.values[i], imaginary.values[i]);
  }
  return outputs;
}

}  // namespace

Converted RunConverter(const Converter& converter, Operator& op) {
  STROP_RETURN_IF_ERROR(RefuseNewerFields(op.scope().import().file, op.stored()));
  STROP_RETURN_IF_ERROR(CheckOperands(converter, op));
  for (size_t i = 0; i < op.inputs().size(); ++i) {
    if (converter.takes == Takes::kReals) op.SetInput(i, op.RealInput(i));
    if (converter.takes == Takes::kOutputScale) op.SetInput(i, op.InputAtOutputScale(i));
  }
  STROP_ASSIGN_OR_RETURN(Outputs outputs, converter.takes == Takes::kAnyNumbers
                                              ? ConvertByParts(converter, op)
                                              : ConvertAndCount(converter, op));
  for (int i = 0; i < op.output_count(); ++i) {
    Value*& value = outputs.values[i];
    const std::optional<Scaling> scaling = op.output_scaling(i);
    if (scaling && IsFloat(value->type.element)) {
      value = scaling->Quantize(op, value, op.output_type(i));
    }
    if (value->type.element != op.output_type(i)) {
      return Invalid("output ", i, " is declared as ", NameOf(op.output_type(i)),
                     ", but its inputs make it ", NameOf(value->type.element));
    }
  }
  return outputs;
}

}  // namespace strop::tflite
