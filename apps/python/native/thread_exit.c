// This is C, because only there does a cleanup handler work without the C++ runtime's unwinder.
#include "apps/python/native/thread_exit.h"

#include <pthread.h>
#include <unistd.h>

static void Hang(void* unused) {
  (void)unused;
  for (;;) pause();
}

void StropTakeGilOrHang(PyThreadState* thread) {
  pthread_cleanup_push(Hang, NULL);
  PyEval_RestoreThread(thread);
  pthread_cleanup_pop(0);
}

PyObject* StropCallOrHang(PyObject* function, PyObject* arguments) {
  PyObject* volatile result = NULL;
  pthread_cleanup_push(Hang, NULL);
  result = PyObject_CallObject(function, arguments);
  pthread_cleanup_pop(0);
  return result;
}
