#include <algorithm>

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

// Mostly one or two adjacent axes, and sometimes large enough to be split among threads.
Sample SampleResize(Random& random) {
  const int64_t rank = random.Int(1, 5);
  Dims dims = random.Sizes(rank, 1, 7);
  if (random.Chance(0.3)) dims.back() = random.Int(60, 90);
  const int64_t first = random.Int(0, rank - 1);
  const int64_t end = std::min(rank, first + random.Pick<int64_t>({1, 2, 2, 2, 3}));
  std::vector<float> scales(rank, 1);
  Dims sizes = dims;
  for (int64_t axis = first; axis < end; ++axis) {
    scales[axis] = random.Pick<float>({2, 2, 3, 0.5F, 0.7F, 1.1F, 2.6F});
    sizes[axis] = random.Int(1, 3 * dims[axis]);
  }
  const std::vector inputs = {random.Uniform(dims), random.Uniform(dims, -128, 127, DataType::kI8),
                              random.Uniform(dims, 0, 255, DataType::kU8)};
  Sample sample{
      .inputs = {random.Pick(inputs), std::nullopt},
      .attrs = {{"mode", random.Pick<std::string>({"nearest", "linear"})},
                {"coordinate_transformation_mode",
                 random.Pick<std::string>({"half_pixel", "half_pixel_symmetric", "align_corners",
                                           "pytorch_half_pixel", "asymmetric"})},
                {"nearest_mode", random.Pick<std::string>(
                                     {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})},
                {"antialias", random.Int(0, 4) / 4},
                {"exclude_outside", random.Int(0, 1)}},
      .constants = {2, 3}};
  if (random.Chance() && sample.attrs.String("coordinate_transformation_mode") != "align_corners") {
    sample.inputs.emplace_back(Floats({rank}, scales));
  } else {
    sample.inputs.insert(sample.inputs.end(), {std::nullopt, Tensor::OfInts(sizes)});
  }
  return sample;
}

}  // namespace

void AddMovementSamplers(Samplers& samplers) {
  samplers["ConvertLayout"] = SampleConvertLayout;
  samplers["DepthToSpace"] = SampleDepthToSpace;
  samplers["Resize"] = SampleResize;
  samplers["SpaceToDepth"] = SampleSpaceToDepth;
}

}  // namespace strop
