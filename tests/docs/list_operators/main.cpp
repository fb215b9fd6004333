// Prints what the importers and the registry hold, one fact a line, for operator_page.py.
#include <iostream>
#include <string>

#include "kernels/registry.h"
#include "schema/formats/onnx/operators.h"
#include "schema/formats/tflite/reader.h"
#include "schema/ops/op_def.h"

int main() {
  const strop::TfliteOperators tflite = strop::SupportedTfliteOperators();
  for (const std::string& name : tflite.builtin) std::cout << "builtin " << name << '\n';
  for (const std::string& name : tflite.custom) std::cout << "custom " << name << '\n';
  for (const strop::onnx::Operator& op : strop::onnx::AllOperators()) {
    std::cout << "onnx " << op.name << ' ' << op.oldest_opset << '\n';
  }
  std::cout << "opset " << strop::onnx::kNewestOpset << '\n';
  for (const strop::OpDef& op : strop::AllOps()) std::cout << "graph " << op.name << '\n';
  for (const strop::KernelDef& kernel : strop::AllKernels()) {
    std::cout << NameOf(kernel.backend) << ' ' << kernel.op << '\n';
  }
}
