/* What the clients share. Standard output must be the same on both libraries. Standard error has
 * what may differ: the messages, and which library was loaded. */
#pragma once

#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  const char* name;
  void (*run)(void);
} Scenario;

static inline void ReportFailure(const char* label, int code, const char* message) {
  printf("%s: code %d\n", label, code);
  fprintf(stderr, "%s: %s\n", label, message);
}

static inline void ReportLibraries(void) {
  char line[4096];
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps) != NULL) {
    if (strstr(line, "/libonnxruntime.so") != NULL) fprintf(stderr, "mapped %s", strchr(line, '/'));
  }
  fclose(maps);
}

/* Runs the scenario of that name, and gives the exit status. */
static inline int RunScenario(const Scenario* scenarios, size_t count, const char* name) {
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(scenarios[i].name, name) != 0) continue;
    scenarios[i].run();
    ReportLibraries();
    return 0;
  }
  return 2;
}
