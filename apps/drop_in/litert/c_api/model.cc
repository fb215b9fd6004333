// Models, and the library's version.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <span>
#include <system_error>
#include <utility>

#include "apps/drop_in/common/announce.h"
#include "apps/drop_in/litert/c_api/boundary.h"
#include "apps/drop_in/litert/c_api/handles.h"

namespace strop::litert {
namespace {

// The release whose C API this library follows.
constexpr const char* kApiVersion = "2.17.1";

// `path` is empty for a model from memory.
TfLiteModel* NewModel(const void* data, size_t size, std::shared_ptr<const void> owner,
                      const std::string& path) {
  const std::string prefix = path.empty() ? "" : path + ": ";
  auto model = std::make_unique<TfLiteModel>();
  try {
    model->file = std::make_shared<ModelFile>(std::span(static_cast<const std::byte*>(data), size),
                                              std::move(owner));
    drop_in::AnnounceModel("LiteRT", path, size);
  } catch (const Error& error) {
    if (error.code() != STROP_ERROR_UNSUPPORTED) throw Error(error.code(), prefix + error.what());
    model->refusal = prefix + error.what();
  }
  return model.release();
}

// As in LiteRT, the bytes must outlive the model and its interpreters.
TfLiteModel* ModelFromMemory(const void* data, size_t size, const Reporter& reporter,
                             const char* function) {
  return PointerFrom(reporter, function, [&] { return NewModel(data, size, nullptr, ""); });
}

// Mapped, as LiteRT does, so apps know to leave the file unchanged.
TfLiteModel* ModelFromFile(const char* path, const Reporter& reporter, const char* function) {
  return PointerFrom(reporter, function, [&] {
    const std::string name = &Require(path, "path");
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat facts = {};
    const bool is_open = file >= 0 && fstat(file, &facts) == 0;
    const auto size = static_cast<size_t>(facts.st_size);
    const bool is_mappable = is_open && S_ISREG(facts.st_mode) && size > 0;
    void* data = is_mappable ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    const int cause = errno;
    if (file >= 0) close(file);
    if (data == MAP_FAILED) {
      throw Error(STROP_ERROR_IO,
                  name + ": " +
                      (is_open && !is_mappable ? "it is empty, or not a regular file"
                                               : std::generic_category().message(cause)));
    }
    return NewModel(data, size, {data, [size](void* start) { munmap(start, size); }}, name);
  });
}

}  // namespace

STROP_TFLITE_API const char* TfLiteVersion() { return kApiVersion; }
STROP_TFLITE_API const char* TfLiteExtensionApisVersion() { return kApiVersion; }
STROP_TFLITE_API int TfLiteSchemaVersion() { return 3; }

STROP_TFLITE_API TfLiteModel* TfLiteModelCreate(const void* data, size_t size) {
  return ModelFromMemory(data, size, {}, __func__);
}

STROP_TFLITE_API TfLiteModel* TfLiteModelCreateWithErrorReporter(const void* data, size_t size,
                                                                 Reporter::Callback callback,
                                                                 void* context) {
  return ModelFromMemory(data, size, {callback, context}, __func__);
}

STROP_TFLITE_API TfLiteModel* TfLiteModelCreateFromFile(const char* path) {
  return ModelFromFile(path, {}, __func__);
}

STROP_TFLITE_API TfLiteModel* TfLiteModelCreateFromFileWithErrorReporter(
    const char* path, Reporter::Callback callback, void* context) {
  return ModelFromFile(path, {callback, context}, __func__);
}

STROP_TFLITE_API void TfLiteModelDelete(TfLiteModel* model) { delete model; }

}  // namespace strop::litert
