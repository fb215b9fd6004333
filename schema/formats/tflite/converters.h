// The table of supported operators. Its lines are in ops/, one file per family.
#pragma once

#include <functional>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "schema/formats/tflite/operator.h"

namespace strop::tflite {

// The values that stand for an operator's outputs.
struct Outputs {
  Outputs(Value* value) : values{value} {}  // NOLINT(google-explicit-constructor)
  // NOLINTNEXTLINE(google-explicit-constructor)
  Outputs(std::vector<Value*> all) : values(std::move(all)) {}

  std::vector<Value*> values;
};

using Converted = absl::StatusOr<Outputs>;
// It need not check the builder's status; the caller does.
using Convert = std::function<Converted(Operator& op)>;

struct InputCount {
  InputCount(int count) : InputCount(count, count) {}  // NOLINT(google-explicit-constructor)
  InputCount(int required, int most) : required(required), most(most) {}
  // Any number, none of them omitted.
  static InputCount Many() { return {1, kUnlimited}; }

  static constexpr int kUnlimited = std::numeric_limits<int>::max();
  int required;
  int most;
};

// The form in which a converter gets its inputs. In any case a float that it returns for a
// quantized output is then quantized.
enum class Takes : uint8_t {
  // Quantized inputs are dequantized.
  kReals,
  // Dequantized with the output's scale and zero point. The format wants all to be equal, and
  // LiteRT's kernel works on the stored numbers without looking at those of the inputs.
  kOutputScale,
  // Quantized inputs are as they are stored.
  kStored,
  // As kStored, for an operator that only moves data. Complex inputs go through it part by part.
  kAnyNumbers,
  // As kStored, and complex inputs come whole.
  kComplex,
  // As kComplex, and resources too. The operator needs no outputs.
  kAnything,
};

struct Converter {
  wire::Builtin code;
  InputCount inputs;
  Convert convert;
  Takes takes = Takes::kReals;
  // Only for Builtin::CUSTOM.
  absl::string_view custom_name;
  // The input that may have a scale for each block, if any.
  int blockwise_input = -1;
};

using Converters = std::vector<Converter>;

// One node that takes the operator's inputs as they are.
Convert As(OpId id);

Converters ControlConverters();
Converters ConvolutionConverters();
Converters ElementwiseConverters();
Converters ImageConverters();
Converters IndexingConverters();
Converters LstmConverters();
Converters MatrixConverters();
Converters MediaPipeConverters();
Converters OdmlConverters();
Converters ReductionConverters();
Converters RnnConverters();
Converters SelectionConverters();
Converters ShapeConverters();
Converters SignalConverters();
Converters SlicingConverters();

// "CONV_2D", or a custom operator's own name.
std::string OperatorName(const wire::OperatorKind& kind);
// Null for an unsupported operator. An app's own custom operator comes before Strop's.
const Converter* FindConverter(const wire::OperatorKind& kind, const ReadOptions& options);

// The indices of the subgraphs that an operator runs, as the file has them.
Dims CalledSubgraphs(wire::Builtin code, const wire::Operator& op);

}  // namespace strop::tflite
