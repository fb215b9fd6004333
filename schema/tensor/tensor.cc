#include "schema/tensor/tensor.h"

namespace strop {
namespace {

template <typename Wide>
std::vector<Wide> Widen(const Tensor& tensor) {
  std::vector<Wide> values(tensor.count());
  const ElementReader<Wide> reader = tensor.Read<Wide>();
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = reader[i];
  return values;
}

}  // namespace

Tensor::Tensor(DataType type, DimSpan dims, Bytes bytes)
    : type_(type), dims_(dims.begin(), dims.end()), bytes_(std::move(bytes)) {}

Tensor Tensor::Allocate(DataType type, DimSpan dims) {
  const size_t size = ElementCount(dims) * SizeOf(type);
  return {type, dims, Bytes(AllocateAligned(size), size)};
}

Tensor Tensor::Zeros(DataType type, DimSpan dims) {
  Tensor tensor = Allocate(type, dims);
  std::memset(tensor.mutable_data(), 0, tensor.bytes().size());
  return tensor;
}

Tensor Tensor::Scalar(DataType type, double value) {
  Tensor tensor = Allocate(type, {});
  StoreElement(type, tensor.mutable_data(), 0, value);
  return tensor;
}

Tensor Tensor::OfInts(DimSpan values) {
  return Of<int64_t>({std::ssize(values)}, {values.begin(), values.end()});
}

std::vector<double> Tensor::ToDoubles() const { return Widen<double>(*this); }

std::vector<int64_t> Tensor::ToInts() const { return Widen<int64_t>(*this); }

bool operator==(const Tensor& a, const Tensor& b) {
  return a.type_ == b.type_ && a.dims_ == b.dims_ && a.bytes_.view() == b.bytes_.view();
}

}  // namespace strop
