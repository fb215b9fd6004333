#include <algorithm>
#include <limits>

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
  if (random.Chance() &&
      AttributeOf<std::string>(sample.attrs, "coordinate_transformation_mode") != "align_corners") {
    sample.inputs.emplace_back(Floats({rank}, scales));
  } else {
    sample.inputs.insert(sample.inputs.end(), {std::nullopt, Tensor::OfInts(sizes)});
  }
  return sample;
}

Sample SampleGather(Random& random) {
  Dims dims = random.Sizes(random.Int(1, 4), 1, 7);
  if (random.Chance(0.3)) dims.back() = random.Int(30, 300);
  const int64_t axis = random.Int(0, std::ssize(dims) - 1);
  const auto size = static_cast<double>(dims[axis]);
  return {.inputs = {AnyElements(random, dims),
                     random.Uniform(random.Sizes(random.Int(0, 2), 1, 9), -size, size - 1,
                                    random.Chance() ? DataType::kI32 : DataType::kI64)},
          .attrs = {{"axis", random.Chance() ? axis : axis - std::ssize(dims)}}};
}

Sample SampleGridSample(Random& random) {
  const Dims dims = {random.Int(1, 2), random.Int(1, 6), random.Int(1, 12), random.Int(1, 12)};
  Tensor grid = random.Uniform({dims[0], random.Int(1, 20), random.Int(1, 20), 2}, -1.5, 1.5);
  const auto set_one = [&](Tensor& tensor, float value) {
    tensor.mutable_data<float>()[random.Int(0, tensor.count() - 1)] = value;
  };
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr float kNoNumber = std::numeric_limits<float>::quiet_NaN();
  // Some of these lie on a pixel, or half way between two.
  for (int i = 0; i < 8; ++i) {
    set_one(grid, random.Pick<float>({-1, 1, 0, 0.5F, 7.3F, 1e30F, -1e30F, kInfinity, kNoNumber}));
  }
  Tensor pictures = random.Uniform(dims);
  if (random.Chance(0.3)) set_one(pictures, kNoNumber);
  return {.inputs = {pictures, grid},
          .attrs = {{"mode", random.Pick<std::string>({"linear", "nearest", "cubic"})},
                    {"padding_mode", random.Pick<std::string>({"zeros", "border", "reflection"})},
                    {"align_corners", random.Int(0, 1)}},
          .tolerance = 1e-6};
}

// Two axes of pixels before some channels, by factors that networks use.
Sample SamplePictureResize(Random& random) {
  const Dims dims = {random.Int(1, 2), random.Int(1, 9), random.Int(1, 9),
                     random.Pick<int64_t>({2, 3, 7, 8, 21, 64})};
  const auto factor = [&] { return random.Pick<float>({2, 2, 4, 3, 8}); };
  return {.inputs = {random.Uniform(dims, -128, 127,
                                    random.Pick<DataType>({DataType::kU8, DataType::kI8})),
                     std::nullopt, Floats({4}, {1, factor(), factor(), 1})},
          .attrs = {{"mode", "linear"},
                    {"coordinate_transformation_mode",
                     random.Pick<std::string>({"half_pixel", "asymmetric"})}},
          .constants = {2}};
}

}  // namespace

void AddMovementSamplers(Samplers& samplers) {
  samplers["ConvertLayout"] = SampleConvertLayout;
  samplers["DepthToSpace"] = SampleDepthToSpace;
  samplers["Gather"] = SampleGather;
  samplers["GridSample"] = SampleGridSample;
  samplers["Resize"] = [](Random& random) {
    return random.Chance(0.8) ? SampleResize(random) : SamplePictureResize(random);
  };
  samplers["SpaceToDepth"] = SampleSpaceToDepth;
}

}  // namespace strop
