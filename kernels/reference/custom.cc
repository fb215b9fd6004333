#include "schema/ops/custom.h"

#include "kernels/reference/reference.h"

namespace strop {

void AddReferenceCustomKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kCustom, .run = [](const KernelCall& call) {
                       return call.params<CustomParams>().implementation->Compute(
                           call.problem, call.inputs, call.outputs);
                     }});
}

}  // namespace strop
