// The reference kernels share these loops, so they are checked against the definition.
#include "kernels/copy/strided_copy.h"

#include <algorithm>

#include "kernels/core/parallel.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

struct StridedArray {
  int64_t start = 0;
  Dims strides;
  int64_t extent = 1;
};

// In any order of axes, perhaps with gaps. A source may also run backwards or repeat itself.
StridedArray AnyArray(Random& random, const Dims& dims, bool is_source) {
  StridedArray array{.strides = Dims(dims.size())};
  const bool is_dense = random.Chance(0.6);
  Dims order = random.Chance() ? random.Permutation(std::ssize(dims)) : AllAxes(std::ssize(dims));
  std::ranges::reverse(order);
  for (const int64_t axis : order) {
    int64_t step = 1;
    if (!is_dense) step = is_source ? random.Pick<int64_t>({1, 1, 2, 2, -1, 0}) : random.Int(1, 2);
    array.strides[axis] = step * array.extent;
    if (step < 0) array.start -= array.strides[axis] * (dims[axis] - 1);
    if (step != 0) array.extent *= std::abs(step) * dims[axis];
  }
  return array;
}

TEST(StridedCopy, MovesExactlyTheIndexedElements) {
  for (int seed = 0; seed < 1500; ++seed) {
    Random random(seed);
    const auto size = random.Pick<int64_t>({1, 1, 2, 4, 4, 8});
    Dims dims(random.Int(0, 4));
    do {
      for (int64_t& length : dims)
        length = random.Pick<int64_t>({1, 2, 3, 4, 5, 16, 19, 150, 6000});
    } while (ElementCount(dims) > 40000);
    const StridedArray from = AnyArray(random, dims, /*is_source=*/true);
    const StridedArray to = AnyArray(random, dims, /*is_source=*/false);
    std::vector<uint8_t> source(from.extent * size);
    for (size_t i = 0; i < source.size(); ++i) source[i] = 1 + i % 251;
    std::vector<uint8_t> expected(to.extent * size);
    std::vector<uint8_t> actual = expected;
    Dims index(dims.size(), 0);
    do {
      std::copy_n(&source[(from.start + OffsetOf(index, from.strides)) * size], size,
                  &expected[OffsetOf(index, to.strides) * size]);
    } while (NextIndex(index, dims));
    const ThreadScope threads(seed % 16 == 0 ? 3 : 1);
    CopyStrided(size, dims, &source[from.start * size], from.strides, actual.data(), to.strides);
    ASSERT_TRUE(actual == expected) << "seed " << seed << ": " << ToString(dims);
  }
}

}  // namespace
}  // namespace strop
