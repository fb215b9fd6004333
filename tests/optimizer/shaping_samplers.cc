#include "tests/optimizer/shaping_samplers.h"

#include <algorithm>

namespace strop {

Samplers ShapingSamplers() {
  Samplers samplers;
  // `make` gets a float tensor of rank 3, and its sizes.
  const auto add = [&](const char* op, const std::function<Sample(Random&, Tensor, Dims)>& make) {
    samplers[op] = [make](Random& random) {
      Dims dims = random.Sizes(3, 1, 6);
      dims[1] = random.Pick<int64_t>({dims[1], dims[1], 1, 8, 16, 17});
      return make(random, random.Uniform(dims), dims);
    };
  };
  const auto list = [](const Dims& numbers) { return Tensor::OfInts(numbers); };
  const auto number = [](int64_t n) { return Int64s({}, {n}); };
  const auto indices = [](Random& r, const Dims& dims, int64_t size) {
    return r.Uniform(dims, 0, static_cast<double>(size - 1), DataType::kI64);
  };
  add("Reshape", [=](Random& r, const Tensor& x, const Dims& d) -> Sample {
    return {{x, list(r.Pick<Dims>({{0, -1}, {-1, d[2]}, {1, -1, 1, d[0]}}))}, {{"allowzero", 0}}};
  });
  add("Slice", [=](Random& r, const Tensor& x, const Dims& d) -> Sample {
    return {{x, list({r.Int(-2, 1), 0}), list({d[2], r.Int(-1, 9)}), list({2, r.Int(0, 1)}),
             list({1, r.Int(1, 2)})}};
  });
  add("Pad", [=](Random& r, const Tensor& x, const Dims& d) -> Sample {
    return {{x, list(r.Sizes(6, 0, std::min<int64_t>(std::ranges::min(d) - 1, 2)))},
            {{"mode", r.Pick<std::string>({"constant", "edge", "reflect", "wrap"})}}};
  });
  add("Expand", [=](Random& r, const Tensor& x, const Dims& d) -> Sample {
    return {{x, list(r.Pick<Dims>({d, {1, 1, 1}, {2, 1, d[1], 1}}))}};
  });
  add("Tile", [=](Random& r, const Tensor& x, const auto&) -> Sample {
    return {{x, list(r.Sizes(3, 1, 2))}};
  });
  add("Range", [=](Random& r, const auto&, const auto&) -> Sample {
    return {{number(r.Int(-2, 2)), number(r.Int(0, 9)), number(r.Int(1, 3))}};
  });
  add("ConstantOfShape",
      [=](Random&, const auto&, const Dims& d) -> Sample { return {{list(d)}}; });
  add("TopK", [=](Random& r, const Tensor& x, const Dims& d) -> Sample {
    return {{x, list({r.Int(1, d[1])})}, {{"axis", 1}, {"largest", r.Int(0, 1)}}, 2};
  });
  add("Split", [=](Random& r, const Tensor& x, const Dims& d) -> Sample {
    const int64_t first = r.Int(0, d[1]);
    return {{x, list({first, d[1] - first})}, {{"axis", 1}}, 2};
  });
  add("Squeeze", [=](Random& r, const auto&, const Dims& d) -> Sample {
    return {{r.Uniform({1, d[0], 1, d[1]}), list({2 * r.Int(0, 1)})}};
  });
  add("Unsqueeze", [=](Random& r, const Tensor& x, const auto&) -> Sample {
    return {{x, list({r.Int(-2, 2)})}};
  });
  add("Resize", [=](Random& r, const Tensor& x, const auto&) -> Sample {
    return {{x, std::nullopt, std::nullopt, list(r.Sizes(3, 1, 8))},
            {{"mode", r.Pick<std::string>({"nearest", "linear", "cubic"})}}};
  });
  add("OneHot", [=](Random& r, const auto&, const Dims& d) -> Sample {
    return {{indices(r, d, 4), number(4), FloatList({0, 1})}, {{"axis", r.Int(-1, 2)}}};
  });
  add("Trilu", [=](Random& r, const Tensor& x, const auto&) -> Sample {
    return {{x, number(r.Int(-2, 2))}};
  });
  add("CumSum", [=](Random& r, const Tensor& x, const auto&) -> Sample {
    return {{x, number(r.Int(-1, 2))}};
  });
  add("ReverseSequence", [=](Random& r, const Tensor& x, const Dims& d) -> Sample {
    return {{x, indices(r, {d[1]}, d[0])}};
  });
  add("EyeLike", [=](Random& r, const auto&, const Dims& d) -> Sample {
    return {{r.Uniform({d[0], d[1]})}};
  });
  add("GatherElements", [=](Random& r, const Tensor& x, const Dims& d) -> Sample {
    return {{x, indices(r, d, d[1])}, {{"axis", 1}}};
  });
  add("GatherND", [=](Random& r, const Tensor& x, const Dims& d) -> Sample {
    return {{x, indices(r, {7, 1}, d[0])}};
  });
  add("ScatterElements", [=](Random& r, const Tensor& x, const Dims& d) -> Sample {
    return {{x, indices(r, d, d[1]), r.Uniform(d)}, {{"axis", 1}, {"reduction", "max"}}};
  });
  add("ScatterND", [=](Random& r, const Tensor& x, const Dims& d) -> Sample {
    return {{x, indices(r, {7, 1}, d[0]), r.Uniform({7, d[1], d[2]})}, {{"reduction", "max"}}};
  });
  add("TensorScatter", [=](Random& r, const Tensor& x, const Dims& d) -> Sample {
    return {{x, r.Uniform({d[0], 2, d[2]}), indices(r, {d[0]}, d[1]), Tensor::OfInts({7})},
            {{"circular", 1}}};
  });
  add("Concat", [=](Random& r, const Tensor& x, const Dims& d) -> Sample {
    return {{x, r.Uniform({d[0], 7, d[2]}), x}, {{"axis", 1}}};
  });
  add("Transpose", [=](Random& r, const Tensor& x, const auto&) -> Sample {
    return {{x}, {{"perm", r.Permutation(3)}}};
  });
  add("Flatten", [=](Random& r, const Tensor& x, const auto&) -> Sample {
    return {{x}, {{"axis", r.Int(0, 3)}}};
  });
  add("LpPool", [=](Random& r, const Tensor& x, const Dims& d) -> Sample {
    return {{x}, {{"kernel_shape", Dims{r.Int(1, d[2])}}}};
  });
  add("Col2Im", [=](Random& r, const auto&, const Dims& d) -> Sample {
    return {{r.Uniform({d[0], 4, d[1] * d[2]}), list({d[1] + 1, d[2] + 1}), list({2, 2})}};
  });
  add("MaxUnpool", [=](Random& r, const auto&, const Dims& d) -> Sample {
    return {{r.Uniform(d), indices(r, d, 2), list({d[0], d[1], 2 * d[2]})},
            {{"kernel_shape", Dims{2}}, {"strides", Dims{2}}}};
  });
  add("RoiAlign", [=](Random& r, const auto&, const Dims& d) -> Sample {
    return {{r.Uniform({d[0], d[1], d[2], 5}), r.Uniform({7, 4}, 0, 4), indices(r, {7}, d[0])}};
  });
  add("Det", [=](Random& r, const auto&, const Dims& d) -> Sample {
    return {{r.Uniform({d[0], d[2], d[2]})}};
  });
  add("Hardmax", [=](Random& r, const Tensor& x, const auto&) -> Sample {
    return {{x}, {{"axis", r.Int(0, 2)}}};
  });
  add("Mean", [=](Random& r, const Tensor& x, const Dims& d) -> Sample {
    return {{x, r.Uniform({d[1], 1}), r.Uniform(d)}};
  });
  add("PaddedNonZero", [=](Random& r, const auto&, const Dims& d) -> Sample {
    return {{indices(r, d, 2)}, {}, 2};
  });
  return samplers;
}

}  // namespace strop
