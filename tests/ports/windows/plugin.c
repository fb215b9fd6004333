/* A DLL on top of strop.dll. It frees its model when the process exits, as a global object would.
 */
#include <strop/strop.h>
#include <windows.h>

static strop_model* model;
static strop_session* session;

/* Starts the worker threads, and leaves them to wait. */
__declspec(dllexport) int Start(const char* path) {
  strop_options* options = NULL;
  void* input = NULL;
  size_t size = 0;
  const int failed =
      strop_options_create(&options) || strop_options_set_threads(options, 4) ||
      strop_model_load_file(path, options, &model) || strop_session_create(model, NULL, &session) ||
      strop_session_input_buffer(session, 0, &input, &size) || strop_session_run(session);
  strop_options_free(options);
  return failed;
}

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void* is_exiting) {
  (void)module;
  if (reason == DLL_PROCESS_DETACH && is_exiting) {
    DWORD written = 0;
    strop_session_free(session);
    strop_model_free(model);
    WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), "freed\n", 6, &written, NULL);
  }
  return TRUE;
}
