#include "apps/python/native/process.h"

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <vector>

#include "apps/python/native/binding.h"
#include "apps/python/native/errors.h"
#include "apps/python/native/thread_exit.h"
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

void BeforeFork() {
  PyThreadState* thread = PyEval_SaveThread();
  TheProcess().gate.Close();
  StropTakeGilOrHang(thread);
}

void AfterForkInParent() { TheProcess().gate.Open(); }

// The old gate remembers waiting threads that the child does not have.
void AfterForkInChild() { std::construct_at(&TheProcess().gate); }

void KeepWarning(void* /*context*/, const char* message) {
  const std::lock_guard lock(TheProcess().warnings_mutex);
  TheProcess().warnings.emplace_back(message);
}

}  // namespace

void JoinProcess() {
  SetLogCallback(KeepWarning);
  Py_AtExit([] { TheProcess().gate.Close(); });
  // Each has the name of its keyword.
  static PyMethodDef hooks[] = {Function<BeforeFork>("before"),
                                Function<AfterForkInParent>("after_in_parent"),
                                Function<AfterForkInChild>("after_in_child")};
  const Object kwargs = MakeDict({});
  for (PyMethodDef& hook : hooks) {
    const Object function = Object::Steal(PyCFunction_New(&hook, nullptr));
    Checked(PyDict_SetItemString(kwargs.get(), hook.ml_name, function.get()));
  }
  const Object register_at_fork = Import("os").Attribute("register_at_fork");
  Object::Steal(PyObject_Call(register_at_fork.get(), MakeTuple().get(), kwargs.get()));
}

WithoutGil::WithoutGil() : thread_(PyEval_SaveThread()) { TheProcess().gate.Enter(); }

WithoutGil::~WithoutGil() {
  TheProcess().gate.Leave();
  StropTakeGilOrHang(thread_);
}

WithoutGil::Pause::Pause(const WithoutGil& released) {
  TheProcess().gate.Leave();
  StropTakeGilOrHang(released.thread_);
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
    CallPython(Import("warnings").Attribute("warn"), message, ErrorClass("StropWarning"),
               stack_level);
  }
}

}  // namespace strop::python
