// A sparse tensor is a tree with one level per axis, and one more for each axis that is cut into
// blocks. The stored values are its leaves, in order.
#include "schema/formats/tflite/sparse.h"

#include <cstring>
#include <vector>

#include "schema/formats/tflite/flat.h"

namespace strop::tflite {
namespace {

// A few bytes can describe any number of zeros. This is as much as a FlatBuffer could hold densely.
constexpr int64_t kMostDenseBytes = int64_t{1} << 31;

// A list of any of the three types that files use. Reading an entry is no call, as it is through
// an ElementReader.
class SparseIndices {
 public:
  explicit SparseIndices(const Tensor& list) : type_(list.type()), data_(list.data()) {}

  int64_t operator[](int64_t i) const {
    if (type_ == DataType::kU8) return static_cast<const uint8_t*>(data_)[i];
    if (type_ == DataType::kU16) return static_cast<const uint16_t*>(data_)[i];
    return static_cast<const int32_t*>(data_)[i];
  }

 private:
  DataType type_;
  const void* data_;
};

struct Level {
  int64_t size = 0;
  // Between neighbouring indices, in elements of the dense tensor.
  int64_t stride = 0;
  // If so, parent p has the children indices[segments[p]] up to indices[segments[p + 1]].
  bool compressed = false;
  Tensor segments;
  Tensor indices;
};

// The sizes and strides of the levels, outermost first.
absl::StatusOr<std::vector<Level>> LayOutLevels(const wire::Sparsity& sparsity, DimSpan dims) {
  const Dims order = Items(sparsity.level_axes());
  const Dims blocked = Items(sparsity.blocked_axes());
  if (blocked.size() > dims.size() || order.size() != dims.size() + blocked.size() ||
      Count(sparsity.levels()) != std::ssize(order) || !IsPermutation(order)) {
    return Invalid("its sparse levels do not match the shape ", ToString(dims));
  }
  const Dims level_of_axis = Inverse(order);
  const Dims strides = DenseStrides(dims);
  std::vector<Level> by_axis;
  for (size_t axis = 0; axis < dims.size(); ++axis) by_axis.push_back({dims[axis], strides[axis]});
  for (const int64_t axis : blocked) {
    const int64_t block = sparsity.levels()->Get(level_of_axis[by_axis.size()])->dense_size();
    if (axis < 0 || axis >= std::ssize(dims) || block < 1 || block > by_axis[axis].size ||
        by_axis[axis].size % block != 0) {
      return Invalid("sparse blocks of ", block, " on axis ", axis, " do not fit the shape ",
                     ToString(dims));
    }
    by_axis.push_back({block, by_axis[axis].stride});
    by_axis[axis].size /= block;
    by_axis[axis].stride *= block;
  }
  return Permuted(by_axis, order);
}

template <typename T>
absl::StatusOr<Tensor> MapIndices(const Bytes& file, const flatbuffers::Vector<T>* items) {
  if (items == nullptr) return Tensor::Zeros(DataTypeOf<T>(), {0});
  STROP_ASSIGN_OR_RETURN(
      const Constant constant,
      Constant::FromFile(DataTypeOf<T>(), {Count(items)},
                         file.SliceAt(items->data(), items->size() * sizeof(T))));
  return constant.Load();
}

absl::StatusOr<Tensor> ReadIndexList(const Bytes& file, wire::IndexList kind, const void* list) {
  switch (list == nullptr ? wire::IndexList::NONE : kind) {
    case wire::IndexList::Int32List:
      return MapIndices(file, static_cast<const wire::Int32List*>(list)->items());
    case wire::IndexList::Uint16List:
      return MapIndices(file, static_cast<const wire::Uint16List*>(list)->items());
    case wire::IndexList::Uint8List:
      return MapIndices(file, static_cast<const wire::Uint8List*>(list)->items());
    default:
      return Invalid("a sparse level lacks its indices");
  }
}

// Checks a compressed level. No parent has more children than `size`, so counts cannot overflow.
absl::StatusOr<int64_t> CountChildren(const Level& level, int64_t parents) {
  const SparseIndices segments(level.segments);
  bool fits = level.segments.count() > parents && segments[0] == 0;
  for (int64_t parent = 0; fits && parent < parents; ++parent) {
    const int64_t children = segments[parent + 1] - segments[parent];
    fits = children >= 0 && children <= level.size;
  }
  if (!fits || segments[parents] > level.indices.count()) {
    return Invalid("the segments of a sparse level are out of order or out of range");
  }
  const SparseIndices indices(level.indices);
  for (int64_t child = 0, count = segments[parents]; child < count; ++child) {
    if (indices[child] < 0 || indices[child] >= level.size) {
      return Invalid("the sparse index ", indices[child], " is outside an axis of ", level.size);
    }
  }
  return segments[parents];
}

// With its size known, the copy is no call.
void CopyLeaf(const std::byte* value, size_t size, std::byte* target) {
  if (size == 2) {
    std::memcpy(target, value, 2);
  } else if (size == 4) {
    std::memcpy(target, value, 4);
  } else {
    std::memcpy(target, value, size);
  }
}

// Copies the leaves under one node. The depth is at most twice the rank.
void ScatterLeaves(absl::Span<const Level> levels, int64_t node, size_t element_size,
                   const std::byte* values, std::byte* dense) {
  if (levels.empty()) return CopyLeaf(values + node * element_size, element_size, dense);
  const Level& level = levels.front();
  const SparseIndices segments(level.segments);
  const SparseIndices indices(level.indices);
  const int64_t first = level.compressed ? segments[node] : node * level.size;
  const int64_t last = level.compressed ? segments[node + 1] : first + level.size;
  for (int64_t child = first; child < last; ++child) {
    const int64_t index = level.compressed ? indices[child] : child - first;
    std::byte* const target = dense + index * level.stride * element_size;
    if (levels.size() == 1) {
      CopyLeaf(values + child * element_size, element_size, target);
    } else {
      ScatterLeaves(levels.subspan(1), child, element_size, values, target);
    }
  }
}

}  // namespace

absl::StatusOr<Constant> ReadSparse(const Bytes& file, const wire::Sparsity& sparsity,
                                    DataType type, DimSpan dims, const Bytes& values) {
  const auto element_size = static_cast<int64_t>(SizeOf(type));
  if (ElementCount(dims) == 0) return Constant(Tensor::Zeros(type, dims));
  if (ElementCount(dims) * element_size > kMostDenseBytes) {
    return Unsupported("a sparse tensor of shape ", ToString(dims), " would take more than ",
                       kMostDenseBytes, " bytes");
  }
  STROP_ASSIGN_OR_RETURN(std::vector<Level> levels, LayOutLevels(sparsity, dims));
  int64_t nodes = 1;
  for (size_t i = 0; i < levels.size(); ++i) {
    const wire::SparseLevel& stored = *sparsity.levels()->Get(i);
    Level& level = levels[i];
    level.compressed = stored.format() == wire::LevelFormat::Compressed;
    if (level.compressed) {
      STROP_ASSIGN_OR_RETURN(level.segments,
                             ReadIndexList(file, stored.segments_type(), stored.segments()));
      STROP_ASSIGN_OR_RETURN(level.indices,
                             ReadIndexList(file, stored.indices_type(), stored.indices()));
      STROP_ASSIGN_OR_RETURN(nodes, CountChildren(level, nodes));
    } else if (stored.format() == wire::LevelFormat::Dense && stored.dense_size() == level.size) {
      nodes *= level.size;
    } else {
      return Invalid("sparse level ", i, " does not match the shape ", ToString(dims));
    }
  }
  if (nodes * element_size != static_cast<int64_t>(values.size())) {
    return Invalid("its ", nodes, " sparse values need ", nodes * element_size,
                   " bytes, but the file has ", values.size());
  }
  // With the values as its source, a sample of it runs no recipe.
  STROP_ASSIGN_OR_RETURN(Constant leaves, Constant::FromFile(type, {nodes}, values));
  return Constant::Derived(
      type, dims, {std::move(leaves)},
      [levels = std::move(levels)](absl::Span<const Tensor> sources, Tensor& dense) {
        std::memset(dense.mutable_data(), 0, dense.bytes().size());
        ScatterLeaves(levels, 0, SizeOf(dense.type()), sources[0].bytes().data(),
                      dense.mutable_data<std::byte>());
      },
      /*sample_factor=*/1);
}

}  // namespace strop::tflite
