// Prints what the importers and the registry hold, one fact a line, for operator_page.py and
// tests/formats/v1/promises.py.
#include <array>
#include <iostream>
#include <string>

#include "kernels/registry.h"
#include "schema/formats/onnx/operators.h"
#include "schema/formats/tflite/reader.h"
#include "schema/ops/registry.h"

namespace {

void PrintAttribute(const strop::OpDef& op, const strop::Field& attribute) {
  // In the order of AttributeKind, and as strop.fbs names them.
  constexpr std::array kKinds = {"Int",   "Float",  "Text",  "Ints",   "Floats",
                                 "Texts", "Tensor", "Graph", "AppCode"};
  const std::string name = absl::StrCat(op.name(), ".", attribute.name);
  std::cout << "attribute " << name << ' ' << kKinds.at(static_cast<size_t>(attribute.kind()));
  if (const auto usual = attribute.value(); usual && !attribute.required)
    std::cout << '=' << strop::AttributeText(*usual);
  std::cout << '\n';
  if (attribute.required) std::cout << "required " << name << '\n';
  for (const auto choice : attribute.choices)
    std::cout << "choice " << name << '=' << choice << '\n';
}

}  // namespace

int main() {
  const strop::TfliteOperators tflite = strop::SupportedTfliteOperators();
  for (const std::string& name : tflite.builtin) std::cout << "builtin " << name << '\n';
  for (const std::string& name : tflite.custom) std::cout << "custom " << name << '\n';
  for (const strop::onnx::Operator& op : strop::onnx::AllOperators()) {
    std::cout << "onnx " << op.name << ' ' << op.oldest_opset << '\n';
  }
  std::cout << "opset " << strop::onnx::kNewestOpset << '\n';
  for (const strop::OpDef& op : strop::AllOps()) {
    std::cout << "graph " << op.name() << '\n';
    const strop::Params defaults = strop::Params::Defaults(*op.id.params_type);
    for (const strop::Field& attribute : defaults.fields()) PrintAttribute(op, attribute);
  }
  for (const strop::KernelDef& kernel : strop::AllKernels()) {
    std::cout << NameOf(kernel.backend) << ' ' << kernel.op.name() << '\n';
  }
}
