// Strop's C++17 API: ownership and exceptions over strop.h, which has the full contract of each
// call. Every failure throws strop::Error. Owners can be moved but not copied.
#ifndef STROP_STROP_HPP
#define STROP_STROP_HPP

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "strop/strop.h"

namespace strop {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20.
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(strop_status code, const std::string& message) : std::runtime_error(message), code_(code) {}
  strop_status code() const { return code_; }

 private:
  strop_status code_;
};

namespace wrapping {

inline void Check(strop_status status) {
  if (status != STROP_OK) throw Error(status, strop_last_error());
}

template <typename T>
T* Found(T* pointer) {
  if (pointer == nullptr) Check(STROP_ERROR_INVALID);
  return pointer;
}

template <typename Handle, void (*kFree)(Handle*)>
class Owner {
 public:
  // For the C API. The handle stays owned.
  Handle* get() { return handle_.get(); }
  const Handle* get() const { return handle_.get(); }

 protected:
  template <typename Create, typename... Arguments>
  explicit Owner(Create create, Arguments... arguments) : handle_(nullptr, kFree) {
    Handle* handle = nullptr;
    Check(create(arguments..., &handle));
    handle_.reset(handle);
  }
  // Someone else frees this handle.
  explicit Owner(Handle* borrowed) : handle_(borrowed, [](Handle* /*handle*/) {}) {}

 private:
  std::unique_ptr<Handle, void (*)(Handle*)> handle_;
};

// std::byte views a tensor of any type.
template <typename T>
void CheckElement(strop_type type) {
  bool matches = sizeof(T) == strop_type_size(type);
  if constexpr (std::is_same_v<T, std::byte>) {
    matches = true;
  } else if constexpr (std::is_same_v<T, bool>) {
    matches = type == STROP_TYPE_BOOL;
  } else if constexpr (std::is_floating_point_v<T>) {
    matches &= type == STROP_TYPE_FLOAT32 || type == STROP_TYPE_FLOAT64;
  } else {
    static_assert(std::is_integral_v<T>, "elements are numbers, bool or std::byte");
    matches &= std::is_signed_v<T> ? type == STROP_TYPE_INT8 || type == STROP_TYPE_INT16 ||
                                         type == STROP_TYPE_INT32 || type == STROP_TYPE_INT64
                                   : type == STROP_TYPE_UINT8 || type == STROP_TYPE_UINT16 ||
                                         type == STROP_TYPE_UINT32 || type == STROP_TYPE_UINT64;
  }
  if (!matches) {
    throw Error(STROP_ERROR_INVALID, std::string("the tensor holds ") + strop_type_name(type) +
                                         ", not the type that was asked for");
  }
}

}  // namespace wrapping

// Elements that someone else owns.
template <typename T>
class View {
 public:
  View() = default;
  View(T* data, size_t size) : data_(data), size_(size) {}

  T* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  T* data_ = nullptr;
  size_t size_ = 0;
};

inline const char* Version() { return strop_version(); }
inline void SetLogCallback(strop_log_callback callback, void* context = nullptr) {
  wrapping::Check(strop_set_log_callback(callback, context));
}
inline void LimitInstructionSet(const std::string& name) {
  wrapping::Check(strop_limit_instruction_set(name.c_str()));
}

// What a custom operator's functions see of a node. It and its views last for the call.
class CustomNode {
 public:
  explicit CustomNode(strop_node* node) : node_(node) {}
  strop_node* get() const { return node_; }

  size_t input_count() const { return strop_node_input_count(node_); }
  size_t output_count() const { return strop_node_output_count(node_); }
  bool has_input(size_t index) const { return strop_node_input(node_, index).type != 0; }
  strop_type input_type(size_t index) const { return Input(index).type; }
  View<const int64_t> input_shape(size_t index) const { return ShapeOf(Input(index)); }

  // For the shape function.
  void SetOutput(size_t index, strop_type type, View<const int64_t> shape) {
    wrapping::Check(strop_node_set_output(node_, index, type, shape.data(), shape.size()));
  }
  void SetOutput(size_t index, strop_type type, std::initializer_list<int64_t> shape) {
    SetOutput(index, type, View<const int64_t>(shape.begin(), shape.size()));
  }

  // For the compute function.
  template <typename T>
  View<const T> input(size_t index) const {
    const strop_tensor tensor = Input(index);
    return {static_cast<const T*>(tensor.data), CountOf<T>(tensor)};
  }
  View<const int64_t> output_shape(size_t index) const { return ShapeOf(Output(index)); }
  template <typename T>
  View<T> OutputBuffer(size_t index) {
    const size_t count = CountOf<T>(Output(index));
    return {static_cast<T*>(strop_node_output_buffer(node_, index)), count};
  }

  View<const std::byte> options() const {
    size_t size = 0;
    const void* data = strop_node_options(node_, &size);
    return {static_cast<const std::byte*>(data), size};
  }
  // 0 for an absent key, which the three below would throw for.
  size_t option_count(const char* key) const { return strop_node_option_count(node_, key); }
  int64_t option_int(const char* key, size_t index = 0) const {
    return Option(strop_node_option_int, key, index);
  }
  double option_float(const char* key, size_t index = 0) const {
    return Option(strop_node_option_float, key, index);
  }
  const char* option_text(const char* key, size_t index = 0) const {
    return Option(strop_node_option_text, key, index);
  }

 private:
  static strop_tensor Present(const strop_tensor& tensor, const char* kind, size_t index) {
    if (tensor.type == 0) {
      throw Error(STROP_ERROR_INVALID, std::string("there is no ") + kind + std::to_string(index));
    }
    return tensor;
  }
  static View<const int64_t> ShapeOf(const strop_tensor& tensor) {
    return {tensor.shape, tensor.rank};
  }
  template <typename T>
  static size_t CountOf(const strop_tensor& tensor) {
    wrapping::CheckElement<T>(tensor.type);
    return tensor.count * strop_type_size(tensor.type) / sizeof(T);
  }
  strop_tensor Input(size_t index) const {
    return Present(strop_node_input(node_, index), "input ", index);
  }
  strop_tensor Output(size_t index) const {
    return Present(strop_node_output(node_, index), "output ", index);
  }
  template <typename T>
  T Option(bool (*read)(const strop_node*, const char*, size_t, T*), const char* key,
           size_t index) const {
    T value = {};
    if (!read(node_, key, index, &value)) {
      throw Error(STROP_ERROR_INVALID,
                  std::string("the option '") + key + "' is missing or of the wrong kind");
    }
    return value;
  }

  strop_node* node_;
};

// It fails by throwing, and the exception's message becomes that of the load or run.
using OperatorFunction = std::function<void(CustomNode&)>;

namespace wrapping {

struct OperatorFunctions {
  OperatorFunction shape;
  OperatorFunction compute;

  template <OperatorFunction OperatorFunctions::*kFunction>
  static strop_status Call(void* self, strop_node* handle) noexcept {
    try {
      CustomNode node(handle);
      (static_cast<OperatorFunctions*>(self)->*kFunction)(node);
      return STROP_OK;
    } catch (const std::exception& error) {
      return strop_node_fail(handle, error.what());
    } catch (...) {
      return strop_node_fail(handle, "an unknown exception was thrown");
    }
  }
  static void Release(void* self) { delete static_cast<OperatorFunctions*>(self); }
};

}  // namespace wrapping

class Options : public wrapping::Owner<strop_options, strop_options_free> {
 public:
  Options() : Owner(strop_options_create) {}

  Options& SetThreads(int threads) { return Chain(strop_options_set_threads(get(), threads)); }
  Options& SetBackend(const std::string& name) {
    return Chain(strop_options_set_backend(get(), name.c_str()));
  }
  Options& SetPrecision(const std::string& name) {
    return Chain(strop_options_set_precision(get(), name.c_str()));
  }
  Options& SetTuningCache(const std::string& path) {
    return Chain(strop_options_set_tuning_cache(get(), path.c_str()));
  }
  Options& SetMemoryLimit(uint64_t bytes) {
    return Chain(strop_options_set_memory_limit(get(), bytes));
  }
  Options& SetTimeLimit(double seconds) {
    return Chain(strop_options_set_time_limit(get(), seconds));
  }
  Options& SetCopyFile(bool copy) { return Chain(strop_options_set_copy_file(get(), copy)); }
  Options& SetVerifyWeights(bool verify) {
    return Chain(strop_options_set_verify_weights(get(), verify));
  }
  Options& SetOptimize(bool optimize) { return Chain(strop_options_set_optimize(get(), optimize)); }
  Options& DisablePass(const std::string& name) {
    return Chain(strop_options_disable_pass(get(), name.c_str()));
  }
  Options& PinShape(const std::string& input, const std::vector<int64_t>& shape) {
    return Chain(strop_options_pin_shape(get(), input.c_str(), shape.data(), shape.size()));
  }
  Options& AddOperator(const std::string& name, OperatorFunction shape, OperatorFunction compute) {
    using Functions = wrapping::OperatorFunctions;
    return Chain(strop_options_add_operator(get(), name.c_str(), Functions::Call<&Functions::shape>,
                                            Functions::Call<&Functions::compute>,
                                            new Functions{std::move(shape), std::move(compute)},
                                            Functions::Release));
  }

 private:
  Options& Chain(strop_status status) {
    wrapping::Check(status);
    return *this;
  }
};

// An input or output. Valid while the model or a session of it lives.
class PortInfo {
 public:
  // Empty for plain numbers. `axis` is -1 if one pair serves the whole tensor.
  struct Scaling {
    View<const float> scales;
    View<const int64_t> zero_points;
    int axis = -1;
  };
  // Empty if the model has no rule of its own.
  struct Normalization {
    View<const float> mean;
    View<const float> deviation;
  };

  explicit PortInfo(const strop_port* port) : port_(wrapping::Found(port)) {}
  const strop_port* get() const { return port_; }

  std::string name() const { return strop_port_name(port_); }
  std::string alias() const { return strop_port_alias(port_); }
  strop_type type() const { return strop_port_type(port_); }
  // -1 for a dynamic dimension; nothing if the rank is unknown.
  std::optional<std::vector<int64_t>> shape() const {
    const int64_t* sizes = nullptr;
    size_t rank = 0;
    if (!strop_port_shape(port_, &sizes, &rank)) return std::nullopt;
    return std::vector<int64_t>(sizes, sizes + rank);
  }
  std::string size_name(size_t axis) const {
    return wrapping::Found(strop_port_size_name(port_, axis));
  }
  Scaling quantization() const {
    const float* scales = nullptr;
    const int64_t* zero_points = nullptr;
    int axis = -1;
    const size_t count = strop_port_quantization(port_, &scales, &zero_points, &axis);
    return {{scales, count}, {zero_points, count}, axis};
  }
  Normalization normalization() const {
    const float* mean = nullptr;
    const float* deviation = nullptr;
    const size_t count = strop_port_normalization(port_, &mean, &deviation);
    return {{mean, count}, {deviation, count}};
  }
  std::vector<std::string> labels() const {
    std::vector<std::string> labels(strop_port_label_count(port_));
    for (size_t i = 0; i < labels.size(); ++i) labels[i] = strop_port_label(port_, i);
    return labels;
  }

 private:
  const strop_port* port_;
};

// One way to call a model. Valid while the model or a session of it lives.
class SignatureInfo {
 public:
  explicit SignatureInfo(const strop_signature* signature)
      : signature_(wrapping::Found(signature)) {}
  const strop_signature* get() const { return signature_; }

  std::string name() const { return strop_signature_name(signature_); }
  size_t input_count() const { return strop_signature_input_count(signature_); }
  size_t output_count() const { return strop_signature_output_count(signature_); }
  PortInfo input(size_t index) const { return PortInfo(strop_signature_input(signature_, index)); }
  PortInfo output(size_t index) const {
    return PortInfo(strop_signature_output(signature_, index));
  }

 private:
  const strop_signature* signature_;
};

// Thread-safe.
class Model : public wrapping::Owner<strop_model, strop_model_free> {
 public:
  explicit Model(const std::string& path, const Options& options = {})
      : Owner(strop_model_load_file, path.c_str(), options.get()) {}
  Model(const void* data, size_t size, strop_memory_use use, const Options& options = {})
      : Owner(strop_model_load_memory, data, size, use, options.get()) {}

  void Save(const std::string& path) const {
    wrapping::Check(strop_model_save(get(), path.c_str()));
  }

  std::map<std::string, std::string> metadata() const {
    std::map<std::string, std::string> entries;
    for (size_t i = 0; i < strop_model_metadata_count(get()); ++i) {
      entries.emplace(strop_model_metadata_key(get(), i), strop_model_metadata_value(get(), i));
    }
    return entries;
  }
  // As JSON.
  const char* source() const {
    const char* json = nullptr;
    wrapping::Check(strop_model_source(get(), &json));
    return json;
  }
  size_t signature_count() const { return strop_model_signature_count(get()); }
  SignatureInfo signature(size_t index = 0) const {
    return SignatureInfo(strop_model_signature(get(), index));
  }
};

class FrameOptions : public wrapping::Owner<strop_frame_options, strop_frame_options_free> {
 public:
  FrameOptions() : Owner(strop_frame_options_create) {}

  FrameOptions& SetFit(strop_fit fit) { return Chain(strop_frame_options_set_fit(get(), fit)); }
  FrameOptions& SetBgr(bool bgr) { return Chain(strop_frame_options_set_bgr(get(), bgr)); }
  FrameOptions& SetNormalization(const std::vector<float>& mean,
                                 const std::vector<float>& deviation) {
    if (mean.size() != deviation.size()) {
      throw Error(STROP_ERROR_INVALID, "there must be as many deviations as means");
    }
    return Chain(
        strop_frame_options_set_normalization(get(), mean.data(), deviation.data(), mean.size()));
  }

 private:
  FrameOptions& Chain(strop_status status) {
    wrapping::Check(status);
    return *this;
  }
};

// Pixels that the caller owns.
struct CameraFrame {
  const void* pixels = nullptr;
  int width = 0;
  int height = 0;
  strop_pixel_format format = STROP_PIXELS_RGB;
  // Bytes between rows; 0 if they are packed.
  size_t stride = 0;
};

// Its text lasts for the call that it is given to.
struct Progress {
  const char* stage;
  size_t done;
  size_t total;
  const char* detail;
};

class Session;

// What either of these throws ends the work, and is thrown again from Tune or Convert.
// Returns false to cancel.
using ProgressFunction = std::function<bool(const Progress&)>;
// Gives every input of the session its data. Data that it binds must outlast the call.
using SampleFunction = std::function<void(size_t sample, Session& session)>;

namespace wrapping {

// Carries a callback's exception across the C API, which calls back on the caller's own thread.
// It is a pointer because MinGW destroys a thread_local only after freeing it.
inline thread_local std::exception_ptr* callback_exception = nullptr;

inline void KeepCurrentException() noexcept {
  if (callback_exception != nullptr) *callback_exception = std::current_exception();
}

inline bool CallProgress(void* function, const char* stage, size_t done, size_t total,
                         const char* detail) noexcept {
  try {
    const ProgressFunction& progress = *static_cast<const ProgressFunction*>(function);
    return !progress || progress({stage, done, total, detail});
  } catch (...) {
    KeepCurrentException();
    return false;
  }
}

// Calls a function of the C API whose last parameters are a progress callback and a report.
template <typename Work, typename... Arguments>
std::string ReportOf(Work work, ProgressFunction& progress, Arguments... arguments) {
  const char* json = nullptr;
  std::exception_ptr thrown;
  std::exception_ptr* const outer = std::exchange(callback_exception, &thrown);
  const strop_status status = work(arguments..., CallProgress, &progress, &json);
  callback_exception = outer;
  if (thrown) std::rethrow_exception(thrown);
  Check(status);
  return json;
}

}  // namespace wrapping

class ConvertOptions : public wrapping::Owner<strop_convert_options, strop_convert_options_free> {
 public:
  ConvertOptions() : Owner(strop_convert_options_create) {}

  ConvertOptions& SetQuantize(const std::string& type, size_t sample_count,
                              SampleFunction samples) {
    auto kept = std::make_unique<SampleFunction>(std::move(samples));
    wrapping::Check(strop_convert_options_set_quantize(get(), type.c_str(), sample_count,
                                                       *kept ? CallSamples : nullptr, kept.get()));
    samples_ = std::move(kept);
    return *this;
  }
  ConvertOptions& KeepFloat(const std::string& node) {
    return Chain(strop_convert_options_keep_float(get(), node.c_str()));
  }
  ConvertOptions& SetWeights(const std::string& type) {
    return Chain(strop_convert_options_set_weights(get(), type.c_str()));
  }
  // `cache` may be empty.
  ConvertOptions& SetTune(const std::string& cache, double seconds) {
    return Chain(strop_convert_options_set_tune(get(), cache.c_str(), seconds));
  }
  ConvertOptions& AddTarget(const std::string& cpu) {
    return Chain(strop_convert_options_add_target(get(), cpu.c_str()));
  }

 private:
  static strop_status CallSamples(void* function, size_t sample, strop_session* handle) noexcept;
  ConvertOptions& Chain(strop_status status) {
    wrapping::Check(status);
    return *this;
  }

  std::unique_ptr<SampleFunction> samples_;
};

// For one thread at a time, Cancel() excepted. It may outlive its Model. Wherever an element type
// is given it is checked, and sizes count elements.
class Session : public wrapping::Owner<strop_session, strop_session_free> {
 public:
  explicit Session(const Model& model) : Owner(strop_session_create, model.get(), nullptr) {}
  Session(const Model& model, const Options& options)
      : Owner(strop_session_create, model.get(), options.get()) {}

  void SelectSignature(size_t index) {
    wrapping::Check(strop_session_select_signature(get(), index));
  }
  SignatureInfo signature() const { return SignatureInfo(strop_session_signature(get())); }

  void SetInputShape(size_t input, const std::vector<int64_t>& shape) {
    wrapping::Check(strop_session_set_input_shape(get(), input, shape.data(), shape.size()));
  }
  View<const int64_t> input_shape(size_t input) const {
    return Sizes(strop_session_input_shape, input);
  }

  template <typename T>
  View<T> InputBuffer(size_t input) {
    wrapping::CheckElement<T>(signature().input(input).type());
    void* data = nullptr;
    size_t size = 0;
    wrapping::Check(strop_session_input_buffer(get(), input, &data, &size));
    return {static_cast<T*>(data), size / sizeof(T)};
  }
  template <typename T>
  void BindInput(size_t input, const T* data, size_t size) {
    wrapping::CheckElement<T>(signature().input(input).type());
    wrapping::Check(strop_session_bind_input(get(), input, data, size * sizeof(T)));
  }
  template <typename T>
  void BindOutput(size_t output, T* data, size_t capacity) {
    wrapping::CheckElement<T>(signature().output(output).type());
    wrapping::Check(strop_session_bind_output(get(), output, data, capacity * sizeof(T)));
  }
  void UnbindOutput(size_t output) {
    wrapping::Check(strop_session_bind_output(get(), output, nullptr, 0));
  }
  void KeepState(size_t output, size_t input) {
    wrapping::Check(strop_session_keep_state(get(), output, input));
  }

  strop_frame_mapping SetFrame(size_t input, const CameraFrame& frame) {
    return Fill(input, frame, nullptr);
  }
  strop_frame_mapping SetFrame(size_t input, const CameraFrame& frame,
                               const FrameOptions& options) {
    return Fill(input, frame, options.get());
  }

  void Prepare() { wrapping::Check(strop_session_prepare(get())); }
  void Run() { wrapping::Check(strop_session_run(get())); }

  // Both are valid until the next call that is not const. Before a run there are no elements.
  template <typename T>
  View<const T> output(size_t index) const {
    wrapping::CheckElement<T>(signature().output(index).type());
    const void* data = nullptr;
    size_t size = 0;
    wrapping::Check(strop_session_output(get(), index, &data, &size));
    return {static_cast<const T*>(data), data == nullptr ? 0 : size / sizeof(T)};
  }
  View<const int64_t> output_shape(size_t index) const {
    return Sizes(strop_session_output_shape, index);
  }

  void Cancel() { wrapping::Check(strop_session_cancel(get())); }
  void ResetState() { wrapping::Check(strop_session_reset_state(get())); }
  void ResetVariable(size_t variable) {
    wrapping::Check(strop_session_copy_variable(get(), variable, nullptr));
  }
  void CopyVariable(size_t variable, const Session& from) {
    wrapping::Check(strop_session_copy_variable(get(), variable, from.get()));
  }
  void ReleaseMemory() { wrapping::Check(strop_session_release_memory(get())); }

  // These four return their reports as JSON.
  std::string Profile(int runs = 0) {
    const char* json = nullptr;
    wrapping::Check(strop_session_profile(get(), runs, &json));
    return json;
  }
  std::string Inspect() {
    const char* json = nullptr;
    wrapping::Check(strop_session_inspect(get(), &json));
    return json;
  }
  std::string Tune(const std::string& cache, double seconds, ProgressFunction progress = {}) {
    return wrapping::ReportOf(strop_session_tune, progress, get(), cache.c_str(), seconds);
  }
  std::string Convert(const std::string& path, const ConvertOptions& options = {},
                      ProgressFunction progress = {}) {
    return wrapping::ReportOf(strop_session_convert, progress, get(), path.c_str(), options.get());
  }

 private:
  friend class ConvertOptions;
  explicit Session(strop_session* borrowed) : Owner(borrowed) {}

  View<const int64_t> Sizes(decltype(strop_session_input_shape)* query, size_t index) const {
    const int64_t* sizes = nullptr;
    size_t rank = 0;
    wrapping::Check(query(get(), index, &sizes, &rank));
    return {sizes, rank};
  }
  strop_frame_mapping Fill(size_t input, const CameraFrame& frame,
                           const strop_frame_options* options) {
    strop_frame_mapping mapping = {};
    wrapping::Check(strop_session_set_frame(get(), input, frame.pixels, frame.width, frame.height,
                                            frame.stride, frame.format, options, &mapping));
    return mapping;
  }
};

inline strop_status ConvertOptions::CallSamples(void* function, size_t sample,
                                                strop_session* handle) noexcept {
  try {
    Session session(handle);
    (*static_cast<SampleFunction*>(function))(sample, session);
    return STROP_OK;
  } catch (...) {
    wrapping::KeepCurrentException();
    return STROP_ERROR_INVALID;
  }
}

}  // namespace v1
}  // namespace strop

#endif  // STROP_STROP_HPP
