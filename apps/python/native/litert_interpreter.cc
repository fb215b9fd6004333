#include "apps/python/native/litert_interpreter.h"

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
#include "apps/python/native/binding.h"
#include "apps/python/native/process.h"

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
    Raise(ErrorClass("InterpreterError").get(), error.what());
  }
}

using LentMemory = std::shared_ptr<std::byte>;

void GiveBack(PyObject* capsule) {
  delete static_cast<LentMemory*>(PyCapsule_GetPointer(capsule, nullptr));
}

// Threads that share one take turns. Call its methods with the GIL.
class LitertInterpreter {
 public:
  // `path` is only for messages. `dtype_of(type, tensor)` takes the names of both.
  LitertInterpreter(Bytes content, const Bytes& path, int threads, const std::string& backend,
                    const Object& dtype_of)
      : content_(std::move(content)) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(content_.view()));
    Slowly([&] {
      impl_.emplace(std::make_shared<litert::ModelFile>(bytes, nullptr, backend), threads);
    });
    drop_in::AnnounceModel("LiteRT", path.view(), bytes.size());
    for (const litert::SubgraphDef& subgraph : impl_->description().subgraphs) {
      for (const auto* tensors : {&subgraph.inputs, &subgraph.outputs}) {
        for (const litert::TensorDef& tensor : *tensors) {
          const Object dtype = CallPython(dtype_of, litert::NameOf(tensor.type), tensor.name);
          dtypes_.try_emplace(tensor.type, dtype.get());
        }
      }
    }
  }

  std::vector<Object> Signatures() const {
    std::vector<Object> signatures;
    for (const auto& [key, subgraph, inputs, outputs] : impl_->description().signatures) {
      signatures.push_back(MakeTuple(key, subgraph, inputs, outputs));
    }
    return signatures;
  }

  std::vector<int> Inputs(int subgraph) {
    return Quickly([&] { return impl_->subgraph(subgraph).inputs(); });
  }
  std::vector<int> Outputs(int subgraph) {
    return Quickly([&] { return impl_->subgraph(subgraph).outputs(); });
  }

  Object Describe(int subgraph, int index) {
    litert::Shape shape;
    const litert::TensorDef& def = *Quickly([&] {
      const litert::Tensor& tensor = impl_->subgraph(subgraph).InputOrOutput(index);
      shape.assign(tensor.shape().begin(), tensor.shape().end());
      return &tensor.def();
    });
    return MakeDict({{"name", ToPython(def.name)},
                     {"dtype", dtypes_.at(def.type).object()},
                     {"shape", ToPython(shape)},
                     {"shape_signature", ToPython(def.shape_signature)},
                     {"scales", ToPython(def.scales)},
                     {"zero_points", ToPython(def.zero_points)},
                     {"axis", ToPython(def.quantized_axis)}});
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
  bool Set(int subgraph, int index, PyObject* value) {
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

  Object Get(int subgraph, int index) {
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

  Object View(int subgraph, int index) {
    auto memory = std::make_unique<LentMemory>();
    litert::Shape shape;
    const litert::Tensor& tensor = *Quickly([&] {
      const litert::Tensor& own = impl_->subgraph(subgraph).InputOrOutput(index);
      *memory = own.Lend();
      shape.assign(own.shape().begin(), own.shape().end());
      return &own;
    });
    Object owner = Object::Steal(PyCapsule_New(memory.get(), nullptr, GiveBack));
    std::byte* data = memory.release()->get();
    Object array = ArrayOver(data, shape, std::move(owner), dtypes_.at(tensor.type));
    // In LiteRT, writing to such an output would change the state.
    if (tensor.is_variable && !tensor.is_input()) {
      Checked(PyObject_SetAttrString(array.Attribute("flags").get(), "writeable", Py_False));
    }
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
  Bytes content_;
  std::map<TfLiteType, Dtype> dtypes_;
  std::mutex mutex_;
  std::optional<litert::Interpreter> impl_;
};

}  // namespace

void DefineLitertInterpreter(const Object& module) {
  static PyMethodDef methods[] = {
      Method<&LitertInterpreter::Signatures>("signatures"),
      Method<&LitertInterpreter::Inputs>("inputs"),
      Method<&LitertInterpreter::Outputs>("outputs"),
      Method<&LitertInterpreter::Describe>("describe"),
      Method<&LitertInterpreter::Resize>("resize"),
      Method<&LitertInterpreter::Allocate>("allocate"),
      Method<&LitertInterpreter::Invoke>("invoke"),
      Method<&LitertInterpreter::ResetVariableTensors>("reset_variable_tensors"),
      Method<&LitertInterpreter::Set>("set"),
      Method<&LitertInterpreter::Get>("get"),
      Method<&LitertInterpreter::View>("view"),
      {}};
  AddClass<LitertInterpreter>(
      module, "strop._native.Interpreter", methods,
      {Constructor<LitertInterpreter, Bytes, Bytes, int, std::string, Object>()});
}

}  // namespace strop::python
