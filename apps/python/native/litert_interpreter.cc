#include "apps/python/native/litert_interpreter.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "apps/drop_in/common/announce.h"
#include "apps/drop_in/litert/interpreter/interpreter.h"
#include "apps/python/native/arrays.h"

namespace strop::python {
namespace {

// The app, which reaches the extension through one method of Interpreter.
constexpr int kAppStackLevel = 2;

// Gives a failure the exception class that LiteRT's callers catch.
template <typename Work>
auto AsInterpreterErrors(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    IssueWarnings(kAppStackLevel);
    const nb::object kind = nb::module_::import_("strop._errors").attr("InterpreterError");
    PyErr_SetObject(kind.ptr(), ToText(error.what()).ptr());
    throw nb::python_error();
  }
}

nb::dict DescribeIndices(const litert::SignatureDef::Tensors& tensors) {
  nb::dict indices;
  for (const auto& [name, index] : tensors) indices[ToText(name)] = index;
  return indices;
}

// Threads that share one take turns. Call its methods with the GIL.
class LitertInterpreter {
 public:
  // `path` is only for messages. `dtype_of(type, tensor)` takes the names of both.
  LitertInterpreter(nb::bytes content, const nb::bytes& path, int threads,
                    const std::string& backend, const nb::callable& dtype_of)
      : content_(std::move(content)) {
    const std::span bytes(reinterpret_cast<const std::byte*>(content_.c_str()), content_.size());
    Slowly([&] {
      impl_.emplace(std::make_shared<litert::ModelFile>(bytes, nullptr, backend), threads);
    });
    drop_in::AnnounceModel("LiteRT", {path.c_str(), path.size()}, bytes.size());
    for (const litert::SubgraphDef& subgraph : impl_->description().subgraphs) {
      for (const auto* tensors : {&subgraph.inputs, &subgraph.outputs}) {
        for (const litert::TensorDef& tensor : *tensors) {
          dtypes_[tensor.type] = dtype_of(litert::NameOf(tensor.type), ToText(tensor.name));
        }
      }
    }
  }

  nb::list Signatures() const {
    nb::list signatures;
    for (const auto& [key, subgraph, inputs, outputs] : impl_->description().signatures) {
      signatures.append(
          nb::make_tuple(ToText(key), subgraph, DescribeIndices(inputs), DescribeIndices(outputs)));
    }
    return signatures;
  }

  std::vector<int> Inputs(int subgraph) {
    return Quickly([&] { return impl_->subgraph(subgraph).inputs(); });
  }
  std::vector<int> Outputs(int subgraph) {
    return Quickly([&] { return impl_->subgraph(subgraph).outputs(); });
  }

  nb::dict Describe(int subgraph, int index) {
    litert::Shape shape;
    const litert::TensorDef& def = *Quickly([&] {
      const litert::Tensor& tensor = impl_->subgraph(subgraph).InputOrOutput(index);
      shape.assign(tensor.shape().begin(), tensor.shape().end());
      return &tensor.def();
    });
    nb::dict fields;
    fields["name"] = ToText(def.name);
    fields["dtype"] = dtypes_.at(def.type);
    fields["shape"] = shape;
    fields["shape_signature"] = def.shape_signature;
    fields["scales"] = def.scales;
    fields["zero_points"] = def.zero_points;
    fields["axis"] = def.quantized_axis;
    return fields;
  }

  void Resize(int subgraph, int index, const litert::Shape& shape, bool strict) {
    Quickly([&] {
      litert::Subgraph& own = impl_->subgraph(subgraph);
      own.Resize(own.Input(index), shape, strict);
    });
  }
  void Allocate(int subgraph) {
    Slowly([&] { impl_->subgraph(subgraph).Allocate(); });
  }
  void Invoke(int subgraph) {
    Slowly([&] { impl_->subgraph(subgraph).Invoke(); });
  }
  void ResetVariableTensors() {
    Slowly([&] { impl_->ResetVariableTensors(); });
  }

  // False if `value` has to be converted first.
  bool Set(int subgraph, int index, nb::handle value) {
    // Which tensors there are, and their types, never change.
    litert::Tensor& input =
        *AsInterpreterErrors([&] { return &impl_->subgraph(subgraph).Input(index); });
    HeldArray array;
    if (!array.Hold(value, dtypes_.at(input.type))) return false;
    Quickly([&] {
      if (!std::ranges::equal(array.shape(), input.shape())) {
        throw Error(STROP_ERROR_INVALID, "input '" + input.def().name + "' has the shape " +
                                             litert::ShapeText(input.shape()) + ", but is given " +
                                             litert::ShapeText(array.shape()) +
                                             "; resize_tensor_input() changes it");
      }
      input.Write(array.data());
    });
    return true;
  }

  nb::object Get(int subgraph, int index) {
    std::optional<FreshArray> copy;
    const TfLiteType type = Quickly([&] {
      const litert::Tensor& tensor = impl_->subgraph(subgraph).InputOrOutput(index);
      tensor.CheckReadable();
      copy.emplace(tensor.shape(), tensor.bytes);
      if (tensor.bytes > 0) std::memcpy(copy->data(), tensor.data, tensor.bytes);
      return tensor.type;
    });
    return std::move(*copy).ToNumpy(dtypes_.at(type));
  }

  nb::object View(int subgraph, int index) {
    using Memory = std::shared_ptr<std::byte>;
    auto memory = std::make_unique<Memory>();
    litert::Shape shape;
    const litert::Tensor& tensor = *Quickly([&] {
      const litert::Tensor& own = impl_->subgraph(subgraph).InputOrOutput(index);
      *memory = own.Lend();
      shape.assign(own.shape().begin(), own.shape().end());
      return &own;
    });
    std::byte* data = memory->get();
    nb::capsule owner(memory.release(),
                      [](void* lent) noexcept { delete static_cast<Memory*>(lent); });
    nb::object array = ArrayOver(data, shape, std::move(owner), dtypes_.at(tensor.type));
    // In LiteRT, writing to such an output would change the state.
    if (tensor.is_variable && !tensor.is_input()) array.attr("flags").attr("writeable") = false;
    return array;
  }

 private:
  // `work` touches no Python object. No thread waits for the mutex while it has the GIL, or for the
  // GIL while it has the mutex, so the two cannot deadlock.
  template <typename Work>
  auto InTurn(const Work& work) {
    const WithoutGil released;
    const std::lock_guard lock(mutex_);
    return work();
  }

  template <typename Work>
  void Slowly(const Work& work) {
    AsInterpreterErrors([&] { InTurn(work); });
    IssueWarnings(kAppStackLevel);
  }

  // For work that takes less time than releasing the GIL does.
  template <typename Work>
  std::invoke_result_t<Work> Quickly(const Work& work) {
    return AsInterpreterErrors([&] {
      const std::unique_lock lock(mutex_, std::try_to_lock);
      return lock ? work() : InTurn(work);
    });
  }

  // The model reads these bytes in place.
  nb::bytes content_;
  std::map<TfLiteType, nb::object> dtypes_;
  std::mutex mutex_;
  std::optional<litert::Interpreter> impl_;
};

}  // namespace

void DefineLitertInterpreter(nb::module_& module) {
  nb::class_<LitertInterpreter>(module, "Interpreter")
      .def(nb::init<nb::bytes, const nb::bytes&, int, const std::string&, const nb::callable&>())
      .def("signatures", &LitertInterpreter::Signatures)
      .def("inputs", &LitertInterpreter::Inputs)
      .def("outputs", &LitertInterpreter::Outputs)
      .def("describe", &LitertInterpreter::Describe)
      .def("resize", &LitertInterpreter::Resize)
      .def("allocate", &LitertInterpreter::Allocate)
      .def("invoke", &LitertInterpreter::Invoke)
      .def("reset_variable_tensors", &LitertInterpreter::ResetVariableTensors)
      .def("set", &LitertInterpreter::Set, nb::arg(), nb::arg(), nb::arg().none())
      .def("get", &LitertInterpreter::Get)
      .def("view", &LitertInterpreter::View);
}

}  // namespace strop::python
