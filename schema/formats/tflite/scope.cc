#include "schema/formats/tflite/scope.h"

#include "schema/formats/tflite/tensors.h"

namespace strop::tflite {

bool Widen(std::optional<Shape>& shape, const std::optional<Shape>& other) {
  if (!shape) return false;
  if (!other || other->size() != shape->size()) {
    shape.reset();
    return true;
  }
  bool widened = false;
  for (size_t axis = 0; axis < shape->size(); ++axis) {
    Dim& size = (*shape)[axis];
    if (size.is_constant() && size == (*other)[axis]) continue;
    widened |= size.is_constant();
    size = Dim::Unknown();
  }
  return widened;
}

int Variables::Find(const std::string& key, absl::string_view name,
                    std::optional<uint32_t> subgraph) {
  const auto [found, is_new] = numbers_.emplace(key, count());
  if (is_new) {
    all_.push_back({.name = std::string(name), .subgraph = subgraph});
    types_.emplace_back();
  }
  return found->second;
}

absl::Status Variables::Admit(int variable, const TensorType& type) {
  TensorType& known = types_[variable];
  if (!has_type(variable)) {
    Dims dims;
    for (const Dim& size : type.shape.value_or(Shape())) {
      dims.push_back(size.is_constant() ? size.value() : 0);
    }
    known = {type.element, ToShape(dims)};
    Widen(known.shape, type.shape);
    all_[variable].initial =
        Constant::Derived(type.element, dims, {}, [](absl::Span<const Tensor>, Tensor& zeros) {
          std::fill_n(zeros.mutable_data<std::byte>(), zeros.bytes().size(), std::byte{0});
        });
  } else if (known.element != type.element) {
    return Invalid("the variable ", Quoted(name(variable)), " holds ", NameOf(known.element),
                   ", not ", NameOf(type.element));
  } else {
    widened_ |= Widen(known.shape, type.shape);
  }
  return absl::OkStatus();
}

absl::Status Variables::SetInitial(int variable, const Constant& initial) {
  STROP_RETURN_IF_ERROR(Admit(variable, {initial.type(), ToShape(initial.dims())}));
  all_[variable].initial = initial;
  return absl::OkStatus();
}

void Variables::StoreIn(ModelDefinition& definition) const {
  std::map<int, int> places;
  for (Signature& signature : definition.signatures) {
    for (std::vector<int>* list : {&signature.variables_read, &signature.variables_written}) {
      for (int& variable : *list) {
        const auto [place, is_new] = places.emplace(variable, places.size());
        if (is_new) definition.variables.push_back(all_[variable]);
        variable = place->second;
      }
    }
  }
}

absl::StatusOr<Constant> Import::SharedConstant(const wire::Tensor& tensor) {
  STROP_ASSIGN_OR_RETURN(Constant read, ReadConstant(file, tensor));
  if (!read || tensor.sparsity() != nullptr) return read;
  return constants.try_emplace({tensor.buffer(), tensor.type(), read.count()}, read)
      .first->second.Reshaped(read.dims());
}

absl::StatusOr<Constant> Import::SharedBytes(const wire::Tensor& tensor, const Dims& dims) {
  STROP_ASSIGN_OR_RETURN(const Bytes bytes, file.Buffer(tensor.buffer()));
  const int64_t count = ElementCount(dims);
  if (tensor.sparsity() != nullptr || !bytes.Contains(0, count)) return Constant();
  STROP_ASSIGN_OR_RETURN(const Constant read,
                         Constant::FromFile(DataType::kU8, dims, bytes.Slice(0, count)));
  return constants.try_emplace({tensor.buffer(), wire::ElementType::UINT8, count}, read)
      .first->second.Reshaped(dims);
}

Import::Import(const ModelFile& file, const ReadOptions& options) : file(file), options(options) {
  // Each level of nested loops is imported two or three times, until its shapes have settled.
  constexpr int64_t kWorkOfAnyFile = 1 << 17;
  constexpr int64_t kMostRepeats = 16;
  work_left = kWorkOfAnyFile;
  for (const wire::Subgraph* subgraph : Items(file.model().subgraphs())) {
    work_left += kMostRepeats * (Count(subgraph->operators()) + Count(subgraph->tensors()));
  }
}

void Effects::Add(const Effects& other) {
  used.insert(other.used.begin(), other.used.end());
  written.insert(other.written.begin(), other.written.end());
}

Value* Scope::Read(int variable) {
  Value*& latest = latest_[variable];
  if (latest == nullptr) {
    // Only an invalid type is refused, and a variable has the type of a value.
    latest = *graph_.AddInput(import_.variables.name(variable), import_.variables.type(variable));
    inputs_.push_back(variable);
    effects_.used.insert(variable);
  }
  return latest;
}

absl::Status Scope::Write(int variable, Value* value) {
  STROP_RETURN_IF_ERROR(import_.variables.Admit(variable, value->type));
  latest_[variable] = value;
  effects_.used.insert(variable);
  effects_.written.insert(variable);
  return absl::OkStatus();
}

const SliceOperands* Scope::FindSlice(const Value* result) const {
  const auto found = slices_.find(result);
  return found != slices_.end() ? &found->second : nullptr;
}

bool Scope::RelyOnCounter(const Value* value) {
  if (!counters_.contains(value)) return false;
  counters_[value] = true;
  return true;
}

bool Scope::ReliesOnCounter(const Value* input) const {
  return counters_.contains(input) && counters_.at(input);
}

}  // namespace strop::tflite
