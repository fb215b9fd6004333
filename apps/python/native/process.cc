#include "apps/python/native/process.h"

#include <chrono>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

#include "strop/strop.hpp"

namespace strop::python {
namespace {

// Lets any number of calls run at once, until it is closed for a fork or for exit.
class Gate {
 public:
  void Enter() {
    const std::lock_guard turn(turnstile_);
    inside_.lock_shared();
  }
  void Leave() { inside_.unlock_shared(); }

  // Waits for those inside.
  void Close() {
    turnstile_.lock();
    inside_.lock();
  }
  void Open() {
    inside_.unlock();
    turnstile_.unlock();
  }

 private:
  // Without it, calls that keep overlapping would never let the gate close.
  std::mutex turnstile_;
  std::shared_mutex inside_;
};

struct Process {
  Gate gate;
  // Warnings come from any thread, also from those that must not wait for the GIL.
  std::mutex warnings_mutex;
  std::vector<std::string> warnings;
};

Process& TheProcess() {
  static Process& process = *new Process;
  return process;
}

void TakeGil(PyThreadState* thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    // While it shuts down, Python before 3.14 ends a daemon thread here by unwinding its stack,
    // which would abort the process. Later versions leave the thread waiting, as this does.
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

void BeforeFork() {
  PyThreadState* thread = PyEval_SaveThread();
  TheProcess().gate.Close();
  TakeGil(thread);
}

void KeepWarning(void* /*context*/, const char* message) {
  const std::lock_guard lock(TheProcess().warnings_mutex);
  TheProcess().warnings.emplace_back(message);
}

const char* ExceptionName(strop_status code) {
  switch (code) {
    case STROP_ERROR_INVALID:
      return "InvalidError";
    case STROP_ERROR_UNSUPPORTED:
      return "UnsupportedError";
    case STROP_ERROR_NOT_FOUND:
      return "NotFoundError";
    case STROP_ERROR_IO:
      return "FileError";
    case STROP_ERROR_OUT_OF_MEMORY:
      return "OutOfMemoryError";
    case STROP_ERROR_TIME_LIMIT:
      return "TimeLimitError";
    default:
      return "Error";
  }
}

nb::object ErrorClass(const char* name) { return nb::module_::import_("strop._errors").attr(name); }

void TranslateError(const std::exception_ptr& thrown, void* /*context*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetObject(ErrorClass(ExceptionName(error.code())).ptr(), ToText(error.what()).ptr());
  }
}

}  // namespace

void JoinProcess() {
  SetLogCallback(KeepWarning);
  nb::register_exception_translator(TranslateError);
  // Whatever a daemon thread holds is never freed, and that is no fault.
  nb::set_leak_warnings(false);
  Py_AtExit([] { TheProcess().gate.Close(); });
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") = nb::cpp_function(BeforeFork),
      nb::arg("after_in_parent") = nb::cpp_function([] { TheProcess().gate.Open(); }),
      // The old gate remembers waiting threads that the child does not have.
      nb::arg("after_in_child") = nb::cpp_function([] { std::construct_at(&TheProcess().gate); }));
}

WithoutGil::WithoutGil() : thread_(PyEval_SaveThread()) { TheProcess().gate.Enter(); }

WithoutGil::~WithoutGil() {
  TheProcess().gate.Leave();
  TakeGil(thread_);
}

WithoutGil::Pause::Pause(const WithoutGil& released) {
  TheProcess().gate.Leave();
  TakeGil(released.thread_);
}

WithoutGil::Pause::~Pause() {
  PyEval_SaveThread();
  TheProcess().gate.Enter();
}

void IssueWarnings(int stack_level) {
  std::vector<std::string> warnings;
  {
    const std::lock_guard lock(TheProcess().warnings_mutex);
    warnings.swap(TheProcess().warnings);
  }
  for (const std::string& message : warnings) {
    nb::module_::import_("warnings")
        .attr("warn")(ToText(message), ErrorClass("StropWarning"), stack_level);
  }
}

nb::str ToText(std::string_view bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace");
  if (text == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

}  // namespace strop::python
