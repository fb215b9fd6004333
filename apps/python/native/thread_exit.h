// While it shuts down, Python before 3.14 ends a daemon thread wherever that asks for the GIL.
// glibc then unwinds the thread's stack, which would run destructors without the GIL, and crashes
// where the C++ runtime is linked statically. These leave the thread waiting, as later versions do.
#pragma once

#include <Python.h>

#ifdef __cplusplus
extern "C" {
#endif

// PyEval_RestoreThread.
void StropTakeGilOrHang(PyThreadState* thread);
// PyObject_CallObject.
PyObject* StropCallOrHang(PyObject* function, PyObject* arguments);

#ifdef __cplusplus
}
#endif
