/* Calls strop.dll as programs do. Usage: app SCENARIO MODEL [OTHER_MODEL].
 * Each run gets ones as its input, and prints the sum of its first output. */
#include <stdio.h>
#include <stdlib.h>
#include <strop/strop.h>
#include <windows.h>

static char* Utf8(const wchar_t* text) {
  const int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
  char* bytes = malloc(size);
  WideCharToMultiByte(CP_UTF8, 0, text, -1, bytes, size, NULL, NULL);
  return bytes;
}

static void Check(strop_status status) {
  if (status == STROP_OK) return;
  fprintf(stderr, "%d: %s\n", (int)status, strop_last_error());
  exit(1);
}

static strop_session* Open(const char* path, strop_model** model) {
  strop_options* options = NULL;
  strop_session* session = NULL;
  Check(strop_options_create(&options));
  Check(strop_options_set_threads(options, 2));
  Check(strop_options_set_copy_file(options, false));
  Check(strop_model_load_file(path, options, model));
  Check(strop_session_create(*model, NULL, &session));
  strop_options_free(options);
  return session;
}

static void Run(strop_session* session) {
  void* input = NULL;
  const void* output = NULL;
  size_t size = 0;
  double sum = 0;
  Check(strop_session_input_buffer(session, 0, &input, &size));
  for (size_t i = 0; i < size / sizeof(float); ++i) ((float*)input)[i] = 1;
  Check(strop_session_run(session));
  Check(strop_session_output(session, 0, &output, &size));
  for (size_t i = 0; i < size / sizeof(float); ++i) sum += ((const float*)output)[i];
  printf("%.17g\n", sum);
}

static void RunOnce(const char* path) {
  strop_model* model = NULL;
  strop_session* session = Open(path, &model);
  Run(session);
  strop_session_free(session);
  strop_model_free(model);
}

/* Saves `other` over a model that is mapped, then runs the old one and the new. */
static void Replace(const char* path, const char* other) {
  strop_model* old = NULL;
  strop_model* successor = NULL;
  strop_session* session = Open(path, &old);
  strop_session_free(Open(other, &successor));
  Check(strop_model_save(successor, path));
  Run(session);
  RunOnce(path);
  strop_session_free(session);
  strop_model_free(old);
  strop_model_free(successor);
}

/* Returns whether the message is this thread's own. */
static DWORD WINAPI FailToLoad(void* name) {
  strop_model* model = NULL;
  return strop_model_load_file(name, NULL, &model) == STROP_ERROR_NOT_FOUND &&
         strncmp(strop_last_error(), name, strlen(name)) == 0;
}

static void FailOnThreads(void) {
  DWORD own = FailToLoad("first");
  for (int i = 0; i < 100; ++i) {
    DWORD is_own = 0;
    HANDLE thread = CreateThread(NULL, 0, FailToLoad, "another", 0, NULL);
    WaitForSingleObject(thread, INFINITE);
    GetExitCodeThread(thread, &is_own);
    CloseHandle(thread);
    own += is_own;
  }
  printf("%lu %s\n", own, strop_last_error());
}

/* With the x87 unit at each precision, which Strop must hand back. */
static void RunAtEachPrecision(const char* path) {
  const unsigned short modes[] = {0x037F, 0x027F, 0x007F};
  for (int i = 0; i < 3; ++i) {
    unsigned short after = 0;
    __asm__ volatile("fldcw %0" : : "m"(modes[i]) : "memory");
    RunOnce(path);
    __asm__ volatile("fnstcw %0" : "=m"(after) : : "memory");
    if (after != modes[i]) exit(3);
  }
}

int wmain(int argc, wchar_t** argv) {
  strop_model* model = NULL;
  if (argc < 3) return 2;
  const char* path = Utf8(argv[2]);
  if (wcscmp(argv[1], L"run") == 0) RunOnce(path);
  if (wcscmp(argv[1], L"replace") == 0) Replace(path, Utf8(argv[3]));
  if (wcscmp(argv[1], L"fail-on-threads") == 0) FailOnThreads();
  if (wcscmp(argv[1], L"each-precision") == 0) RunAtEachPrecision(path);
  if (wcscmp(argv[1], L"latin-1") == 0) Open("mod\xE8le.onnx", &model);
  return 0;
}
