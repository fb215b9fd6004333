#include "tests/kernels/samples.h"

namespace strop {
namespace {

Tensor AnyElements(Random& random, DimSpan dims) {
  const auto type =
      random.Pick<DataType>({DataType::kU8, DataType::kF16, DataType::kF32, DataType::kI64});
  return random.Uniform(dims, 0, 200, type);
}

Sample SampleConvertLayout(Random& random) {
  Dims dims = random.Sizes(random.Int(3, 5), 1, 5);
  dims[1] = random.Int(1, 40);
  return {.inputs = {AnyElements(random, dims)}};
}

Sample SampleDepthToSpace(Random& random) {
  const int64_t block = random.Int(1, 3);
  Dims dims = random.Sizes(4, 1, 5);
  dims[1] *= block * block;
  return {.inputs = {AnyElements(random, dims)},
          .attrs = {{"blocksize", block}, {"mode", random.Pick<std::string>({"DCR", "CRD"})}}};
}

Sample SampleSpaceToDepth(Random& random) {
  const int64_t block = random.Int(1, 3);
  Dims dims = random.Sizes(4, 1, 5);
  dims[2] *= block;
  dims[3] *= block;
  return {.inputs = {AnyElements(random, dims)}, .attrs = {{"blocksize", block}}};
}

}  // namespace

void AddMovementSamplers(Samplers& samplers) {
  samplers["ConvertLayout"] = SampleConvertLayout;
  samplers["DepthToSpace"] = SampleDepthToSpace;
  samplers["SpaceToDepth"] = SampleSpaceToDepth;
}

}  // namespace strop
