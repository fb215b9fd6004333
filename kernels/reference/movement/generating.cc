// Operators that make a tensor from a few numbers.
#include "kernels/reference/movement/common.h"

namespace strop {
namespace {

void FillOutput(const KernelCall& call, const void* value) {
  FillStrided(SizeOf(call.output().type), {call.output().count()}, value, call.Out(), {1});
}

absl::Status RunConstantOfShape(const KernelCall& call) {
  FillOutput(call, call.attrs().Get<Tensor>("value").data());
  return absl::OkStatus();
}

absl::Status RunRange(const KernelCall& call) {
  WithWideType(call.output().type, [&]<typename Wide>(Wide) {
    const Wide start = call.Read<Wide>(0)[0];
    const Wide delta = call.Read<Wide>(2)[0];
    const ElementWriter<Wide> output = call.Write<Wide>();
    for (int64_t i = 0, count = call.output().count(); i < count; ++i) {
      output.Set(i, start + static_cast<Wide>(i) * delta);
    }
  });
  return absl::OkStatus();
}

}  // namespace

void AddReferenceGeneratingKernels(KernelList& kernels) {
  kernels.push_back({.op = "ConstantOfShape", .estimate = EstimateCopy, .run = RunConstantOfShape});
  kernels.push_back({.op = "Range", .run = RunRange});
}

}  // namespace strop
