#include "apps/python/bundle/command_line.h"

/* C may call it, and C++ may not. */
__attribute__((visibility("hidden"))) int main(int argc, char** argv);

int strop_private_main(int argc, char** argv) { return main(argc, argv); }
