/* Loads plugin.dll, and through it strop.dll, while running. Usage: host exit|unload MODEL. */
#include <stdio.h>
#include <string.h>
#include <windows.h>

typedef int (*StartFunction)(const char* path);

int main(int argc, char** argv) {
  HMODULE plugin = LoadLibraryA("plugin.dll");
  if (argc != 3 || plugin == NULL) return 2;
  const StartFunction start = (StartFunction)(void (*)(void))GetProcAddress(plugin, "Start");
  if (start(argv[2]) != 0) return 1;
  /* Long enough for the workers to go to sleep. */
  Sleep(200);
  if (strcmp(argv[1], "unload") == 0) {
    FreeLibrary(plugin);
    printf("plugin %d, strop %d\n", GetModuleHandleA("plugin.dll") != NULL,
           GetModuleHandleA("strop.dll") != NULL);
  }
  return 0;
}
