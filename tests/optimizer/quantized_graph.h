#pragma once

#include "schema/ops/quantized/quantized.h"
#include "tests/support/test_graph.h"

namespace strop {

// real = scale * (stored - zero_point). With scales that are powers of two, float arithmetic on
// small tensors is exact, so an integer operator must give the very bytes of its float pattern.
struct Grid {
  double scale = 1.0 / 64;
  int32_t zero_point = 0;
  DataType type = DataType::kI8;
};

// Writes quantized models as the importers do.
class QuantizedGraph : public TestGraph {
 public:
  using TestGraph::TestGraph;

  // Over the whole range of the type.
  Tensor AnyStored(const Dims& dims, DataType type) {
    const Saturation range = Saturation::Of(type);
    return random().Uniform(dims, range.min, range.max, type);
  }
  Value* Quantize(Value* real, const Grid& grid) { return Rescale("QuantizeLinear", real, grid); }
  Value* Dequantize(Value* stored, const Grid& grid) {
    return Rescale("DequantizeLinear", stored, grid);
  }
  Value* Round(Value* real, const Grid& grid) { return Dequantize(Quantize(real, grid), grid); }
  Value* RealInput(const Dims& dims, const Grid& grid = {}) {
    return Dequantize(InputWith(AnyStored(dims, grid.type)), grid);
  }
  Value* RealWeights(const Dims& dims, const Grid& grid = {1.0 / 1024}) {
    return Dequantize(Fixed(AnyStored(dims, grid.type)), grid);
  }
  // With a scale and a zero point for each index of `axis`.
  Value* ChannelWeights(const Dims& dims, int axis, DataType type = DataType::kI8) {
    Dims each(dims.size() - axis, 1);
    each[0] = dims[axis];
    std::vector<float> scales(dims[axis]);
    for (float& scale : scales) scale = random().Pick<float>({0x1p-9F, 0x1p-10F, 0x1p-11F});
    const double middle = type == DataType::kU8 ? 128 : 0;
    return Op("DequantizeLinear", {Fixed(AnyStored(dims, type)), Fixed(Floats(each, scales)),
                                   Fixed(random().Uniform(each, middle - 3, middle + 3, type))});
  }
  // A float bias that is a whole multiple of every accumulator scale above.
  Value* RealBias(const Dims& dims) {
    return Dequantize(Fixed(random().Uniform(dims, -200, 200, DataType::kI32)),
                      {1.0 / 256, 0, DataType::kI32});
  }

 private:
  Value* Rescale(absl::string_view op, Value* value, const Grid& grid) {
    return Op(op, {value, Scalar(grid.scale), Fixed(Tensor::Scalar(grid.type, grid.zero_point))});
  }
};

}  // namespace strop
