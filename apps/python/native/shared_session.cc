#include "apps/python/native/shared_session.h"

#include <algorithm>
#include <utility>

namespace strop::python {
namespace {

using wrapping::Check;

std::optional<std::span<const int64_t>> KnownOutputShape(const Session& session, size_t output) {
  const int64_t* sizes = nullptr;
  size_t rank = 0;
  if (strop_session_output_shape(session.get(), output, &sizes, &rank) != STROP_OK) {
    return std::nullopt;
  }
  return std::span(sizes, rank);
}

// Gives each output whose size is known before the run an array of its own to be written to.
Few<std::optional<FreshArray>> BindKnownOutputs(Session& session) {
  Few<std::optional<FreshArray>> arrays(session.signature().output_count());
  session.Prepare();
  for (size_t i = 0; i < arrays.size(); ++i) {
    const std::optional<std::span<const int64_t>> shape = KnownOutputShape(session, i);
    if (!shape) {
      // The array of the previous run is Python's now.
      session.UnbindOutput(i);
      continue;
    }
    size_t byte_size = 0;
    Check(strop_session_output(session.get(), i, nullptr, &byte_size));
    session.BindOutput(i, arrays[i].emplace(*shape, byte_size).data(), byte_size);
  }
  return arrays;
}

FreshArray CopyOutput(const Session& session, size_t output) {
  const View<const int64_t> shape = session.output_shape(output);
  const View<const std::byte> bytes = session.output<std::byte>(output);
  FreshArray array({shape.begin(), shape.end()}, bytes.size());
  std::ranges::copy(bytes, array.data());
  return array;
}

}  // namespace

// No thread holds the session and the GIL at once, so the two cannot deadlock.
class SharedSession::Turn {
 public:
  explicit Turn(SharedSession& session) : lock_(session.mutex_) {}

 private:
  WithoutGil released_;
  std::lock_guard<std::mutex> lock_;
};

SharedSession::SharedSession(std::shared_ptr<const Model> model, nb::object content)
    : content_(std::move(content)), model_(std::move(model)), session_(*model_) {}

std::unique_ptr<SharedSession> SharedSession::Clone() const {
  return std::make_unique<SharedSession>(model_, content_);
}

std::string SharedSession::Profile(size_t signature, std::span<const HeldArray> inputs) {
  const Turn turn(*this);
  session_.SelectSignature(signature);
  BindInputs(session_, inputs);
  return session_.Profile();
}

std::string SharedSession::Inspect(size_t signature, std::span<const HeldArray> inputs) const {
  const WithoutGil released;
  // A new session, since the shared one's inputs still point to the arrays of its latest call.
  Session session(*model_);
  session.SelectSignature(signature);
  BindInputs(session, inputs);
  return session.Inspect();
}

Few<std::optional<FreshArray>> SharedSession::Run(size_t signature,
                                                  std::span<const HeldArray> inputs) {
  const Turn turn(*this);
  session_.SelectSignature(signature);
  BindInputs(session_, inputs);
  Few<std::optional<FreshArray>> outputs = BindKnownOutputs(session_);
  session_.Run();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i]) outputs[i] = CopyOutput(session_, i);
  }
  return outputs;
}

std::vector<std::optional<Sizes>> SharedSession::Prepare(size_t signature,
                                                         const std::vector<Sizes>& shapes) {
  const Turn turn(*this);
  session_.SelectSignature(signature);
  for (size_t i = 0; i < shapes.size(); ++i) session_.SetInputShape(i, shapes[i]);
  session_.Prepare();
  std::vector<std::optional<Sizes>> outputs(session_.signature().output_count());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const auto shape = KnownOutputShape(session_, i))
      outputs[i].emplace(shape->begin(), shape->end());
  }
  return outputs;
}

void SharedSession::ResetState() {
  const Turn turn(*this);
  session_.ResetState();
}

void SharedSession::ReleaseMemory() {
  const Turn turn(*this);
  session_.ReleaseMemory();
}

void BindInputs(Session& session, std::span<const HeldArray> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    Check(strop_session_set_input_shape(session.get(), i, inputs[i].shape().data(),
                                        inputs[i].shape().size()));
    const size_t size = inputs[i].byte_size();
    // An empty array may start anywhere, aligned or not.
    Check(strop_session_bind_input(session.get(), i, size > 0 ? inputs[i].data() : nullptr, size));
  }
}

std::unique_ptr<SharedSession> OpenSession(const nb::bytes& source, bool is_content,
                                           const Options& options, int stack_level) {
  const std::string_view bytes(source.c_str(), source.size());
  std::shared_ptr<const Model> model;
  try {
    const WithoutGil released;
    model = is_content
                ? std::make_shared<Model>(bytes.data(), bytes.size(), STROP_MEMORY_BORROW, options)
                : std::make_shared<Model>(std::string(bytes), options);
  } catch (const Error&) {
    // Issue them now, or they would seem to be about the next model that is loaded.
    IssueWarnings(stack_level);
    throw;
  }
  IssueWarnings(stack_level);
  return std::make_unique<SharedSession>(std::move(model), source);
}

}  // namespace strop::python
