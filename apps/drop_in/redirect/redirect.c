/* An audit library for glibc's dynamic linker (rtld-audit(7)), which `strop exec` puts in LD_AUDIT.
 * It hands out the drop-in libraries wherever a program asks for the peers'. LD_LIBRARY_PATH would
 * miss an RPATH and an absolute path, and LD_PRELOAD would load Strop into every child.
 *
 * It links no C library: that would be a second copy, in every process. */
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STROP_EXPORT __attribute__((visibility("default")))

enum { kLongestPath = 4096, kLongestSetting = 131072, kHashDigits = 8 };

typedef struct {
  const char* stem;
  /* Empty if STROP_DROP_IN is not set. */
  char path[kLongestPath];
  bool is_loaded;
} DropIn;

static DropIn drop_ins[] = {{.stem = "onnxruntime"}, {.stem = "tensorflowlite_c"}};
enum { kDropInCount = sizeof drop_ins / sizeof drop_ins[0] };

/* Moves *text past `prefix`, if it starts with that. */
static bool Skip(const char** text, const char* prefix) {
  const char* rest = *text;
  for (; *prefix != '\0'; ++prefix, ++rest) {
    if (*rest != *prefix) return false;
  }
  *text = rest;
  return true;
}

static bool IsDigit(char c) { return c >= '0' && c <= '9'; }

/* As in ".1.17.3". */
static void SkipVersion(const char** text) {
  while ((*text)[0] == '.' && IsDigit((*text)[1])) {
    do ++*text;
    while (IsDigit(**text));
  }
}

/* What auditwheel adds to the libraries that it bundles. */
static bool SkipHash(const char** text) {
  const char* rest = *text;
  if (!Skip(&rest, "-")) return false;
  for (int i = 0; i < kHashDigits; ++i, ++rest) {
    if (!IsDigit(*rest) && (*rest < 'a' || *rest > 'f')) return false;
  }
  *text = rest;
  return true;
}

/* Whether the file is that library under a name that packages and bindings give it. Its companions,
 * such as libonnxruntime-genai.so and libonnxruntime4j_jni.so, are not. */
static bool IsNameOf(const char* stem, const char* file) {
  Skip(&file, "lib");
  if (!Skip(&file, stem)) return false;
  if (!SkipHash(&file) && !Skip(&file, "-linux")) Skip(&file, "_arm64");
  SkipVersion(&file);
  if (!Skip(&file, ".so")) return false;
  SkipVersion(&file);
  return *file == '\0';
}

static bool IsPeersPythonModule(const char* path) {
  for (; *path != '\0'; ++path) {
    const char* rest = path;
    if (Skip(&rest, "/onnxruntime_pybind11_state.") ||
        Skip(&rest, "/ai_edge_litert/_pywrap_litert_interpreter_wrapper.") ||
        Skip(&rest, "/ai_edge_litert/_pywrap_tensorflow_interpreter_wrapper.") ||
        Skip(&rest, "/tflite_runtime/_pywrap_tensorflow_interpreter_wrapper.")) {
      return true;
    }
  }
  return false;
}

static const char* FileOf(const char* path) {
  const char* file = path;
  for (; *path != '\0'; ++path) {
    if (*path == '/') file = path + 1;
  }
  return file;
}

/* The parts end with NULL, and `text` holds zeros. False if they do not fit. */
static bool Join(const char* const* parts, char* text, size_t room) {
  for (; *parts != NULL; ++parts) {
    for (const char* c = *parts; *c != '\0'; ++c) {
      if (--room == 0) return false;
      *text++ = *c;
    }
  }
  return true;
}

/* The variable's place in the environment, or NULL. `start` is its name and "=". */
static char** FindVariable(char** environment, const char* start, const char** value) {
  for (; *environment != NULL; ++environment) {
    *value = *environment;
    if (Skip(value, start)) return environment;
  }
  return NULL;
}

/* Launchers often set PYTHONPATH anew, as in `PYTHONPATH=. python app.py`. */
static void KeepPythonPath(char** environment, const char* folder) {
  static char setting[kLongestSetting];
  const char* list = NULL;
  char** place = FindVariable(environment, "PYTHONPATH=", &list);
  if (place == NULL) return;
  for (const char* start = list; *start != '\0'; ++start) {
    const char* rest = start;
    if (Skip(&rest, folder) && Skip(&rest, "/python")) return;
  }
  const char* const parts[] = {"PYTHONPATH=", folder, *list ? "/python:" : "/python", list, NULL};
  if (Join(parts, setting, sizeof setting)) *place = setting;
}

/* glibc passes a constructor what main gets. */
__attribute__((constructor)) static void Start(int argc, char** argv, char** environment) {
  (void)argc;
  (void)argv;
  const char* folder = NULL;
  if (FindVariable(environment, "STROP_DROP_IN=", &folder) == NULL || *folder == '\0') return;
  for (size_t i = 0; i < kDropInCount; ++i) {
    const char* const parts[] = {folder, "/lib", drop_ins[i].stem, ".so", NULL};
    Join(parts, drop_ins[i].path, kLongestPath);
  }
  KeepPythonPath(environment, folder);
}

/* NOLINTBEGIN(readability-*): the names and parameters are glibc's. */

/* 0 takes this library out of the process. */
STROP_EXPORT unsigned int la_version(unsigned int version) {
  return drop_ins[0].path[0] == '\0' ? 0 : version < LAV_CURRENT ? version : LAV_CURRENT;
}

/* Sees each name as it is asked for, and then each path that is tried for it. */
STROP_EXPORT char* la_objsearch(const char* name, uintptr_t* cookie, unsigned int stage) {
  (void)cookie;
  /* The app would otherwise run on the peer unnoticed. Python's ImportError quotes this name. */
  if (IsPeersPythonModule(name)) {
    return "/ (strop exec replaces this package, but its stand-in is not first on Python's path, "
           "as under -E or -I)";
  }
  const char* file = FileOf(name);
  for (size_t i = 0; i < kDropInCount; ++i) {
    DropIn* drop_in = &drop_ins[i];
    if (!IsNameOf(drop_in->stem, file)) continue;
    /* A library that is loaded already learns a further name only through a search, and without
     * that name the linker aborts when it checks the importer's symbol versions. */
    if (drop_in->is_loaded && stage == LA_SER_ORIG && file == name) break;
    drop_in->is_loaded = true;
    return drop_in->path;
  }
  return (char*)name;
}

/* NOLINTEND(readability-*) */
