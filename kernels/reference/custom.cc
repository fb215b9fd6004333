#include "schema/ops/custom.h"

#include "kernels/reference/reference.h"

namespace strop {

void AddReferenceCustomKernel(KernelList& kernels) {
  kernels.push_back(
      {.op = "Custom", .run = [](const KernelCall& call) {
         return CustomImplementation(call.attrs()).Compute(call.problem, call.inputs, call.outputs);
       }});
}

}  // namespace strop
